import { test } from 'vitest';
import { testStore } from '../../src/conformance/index.js';
import { sharedMemory } from '../support/shared-memory.js';

testStore(test, sharedMemory(), () => ({}));
