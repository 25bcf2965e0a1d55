import { describe, test } from 'vitest';
import { testAdapter } from '../../src/conformance/index.js';
import { fullAdapter, leastAdapter } from './adapters.js';

describe.concurrent('an adapter with every method', () => testAdapter(test, () => fullAdapter()));
describe.concurrent('an adapter with four methods', () => testAdapter(test, () => leastAdapter()));
