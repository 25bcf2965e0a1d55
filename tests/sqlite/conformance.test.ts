import { test } from 'vitest';
import { sqlite } from '../../drivers/sqlite/back-end.js';
import { testStore } from '../../src/conformance/index.js';
import { tempPaths } from '../support/temp.js';

const newPath = tempPaths();

testStore(test, sqlite, () => ({ path: newPath() }));
