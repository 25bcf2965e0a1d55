import { test } from 'vitest';
import { testDriver } from '../../src/conformance/index.js';
import { sqsScenes } from '../support/sqs-scene.js';

const newScene = sqsScenes();

// The redrive policy is a strict one, so that a receive which is counted against a job shows.
testDriver(test.concurrent, async () => (await newScene(undefined, { maxReceives: 2 })).open);
