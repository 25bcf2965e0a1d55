import { startFolder } from '../folder.mjs';
import { jobmap } from '../jobmap.mjs';

export const contenders = [
  jobmap('jobmap, all defaults'),
  jobmap('jobmap, process-crash', { durability: 'process-crash' }),
];

export const start = () => startFolder((folder) => `file:${folder}`);
