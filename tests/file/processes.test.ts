import { testProcesses } from '../support/process-suite.js';
import { tempPaths } from '../support/temp.js';

const newPath = tempPaths();

testProcesses(() => `file:${newPath('jobs')}`);
