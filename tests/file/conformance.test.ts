import { test } from 'vitest';
import { file } from '../../drivers/file/back-end.js';
import { testStore } from '../../src/conformance/index.js';
import { tempPaths } from '../support/temp.js';

const newPath = tempPaths();

testStore(test, file, () => ({ path: newPath('jobs') }));
