import assert from 'node:assert/strict';
import { defineWorkflow } from '../workflows/graph.js';
import { assertHas, type Cases } from './harness.js';
import type { QueueScene } from './working-cases.js';

export const sagaCases: Cases<QueueScene> = {
  async 'a step of a graph sees the results before it, and "when" skips a branch'({ open }) {
    const graph = defineWorkflow<number>('route')
      .step('double', ({ payload }) => payload * 2)
      .step('big', () => 'big', { after: ['double'], when: ({ parentResults }) => parentResults.double > 10 })
      .step('bigger', ({ parentResults }) => `${parentResults.big}ger`, { after: ['big'] })
      .step('plain', () => {}, { after: ['double'] })
      .step('end', ({ parentResults: { double, bigger = 'small' } }) => `${double} ${bigger}`, {
        after: ['bigger', 'plain'],
      });
    const [starter, worker] = [open(), open()];
    worker.workflows.register(graph);
    const [small, big] = [await starter.workflows.start(graph, 2), await starter.workflows.start(graph, 6)];
    await worker.drain();
    assert.deepEqual(
      [(await starter.workflows.waitFor(small)).end, (await starter.workflows.waitFor(big)).end],
      ['4 small', '12 bigger'],
    );
    const steps = (await starter.workflows.get(small))?.steps;
    assert.deepEqual(
      steps?.map(({ status }) => status),
      ['done', 'skipped', 'skipped', 'done', 'done'],
    );
  },

  async 'a saga undoes its steps in reverse order of completion, shows a failed undoing, and can then be retried'({
    open,
  }) {
    const log: string[] = [];
    const broken = new Set(['ship', 'undo reserve']);
    const act = (name: string): string => {
      log.push(name);
      if (broken.has(name)) throw new Error(`${name} broke`);
      return name;
    };
    const saga = defineWorkflow('order')
      .step('reserve', () => act('reserve'), { compensate: ({ result }) => act(`undo ${result}`) })
      .step('charge', () => act('charge'), { priority: 1, compensate: ({ result }) => act(`undo ${result}`) })
      .step('note', () => act('note'), { after: ['reserve', 'charge'] })
      .step('ship', () => act('ship'), { after: ['note'], compensate: () => act('undo ship') })
      .step('thank', () => act('thank'), { after: ['ship'] });
    const queue = open({
      defaults: { attempts: 2, backoff: { delay: '0s' } },
      retention: { done: false, failed: false },
    });
    queue.on('afterFail', () => {});
    const { workflows } = queue;
    const id = await workflows.start(saga);
    await queue.drain();
    assert.deepEqual(log.splice(0), [
      'charge',
      'reserve',
      'note',
      'ship',
      'ship',
      'undo reserve',
      'undo reserve',
    ]);
    const run = await workflows.get(id);
    assertHas(run, { status: 'failed', compensation: 'failed' });
    assert.deepEqual(
      [run?.error?.step, run?.steps[0]?.compensation?.error?.message],
      ['ship', 'undo reserve broke'],
    );
    await assert.rejects(workflows.retry(id), { code: 'INVALID_STATE', message: /retryCompensation/ });

    broken.clear();
    assert.equal(await workflows.retryCompensation(id), true);
    await assert.rejects(workflows.retry(id), { code: 'INVALID_STATE', message: /still running/ });
    await queue.drain();
    assert.deepEqual(log.splice(0), ['undo reserve', 'undo charge']);
    assertHas(await workflows.get(id), { status: 'failed', compensation: undefined, doneCount: 1 });
    await workflows.retry(id);
    await queue.drain();
    assert.deepEqual(log, ['charge', 'reserve', 'ship', 'thank']);
    assertHas(await workflows.waitFor(id), { note: 'note', thank: 'thank' });
  },

  async 'a run keeps the graph that it started with through a deploy'({ open }) {
    const first = defineWorkflow('deploy').step('a', () => 1);
    const before = first.step('z', () => 'old', { after: ['a'], attempts: 1 });
    const after = first
      .step('new', () => 2, { after: ['a'] })
      .step('z', ({ parentResults }) => parentResults.new, { after: ['new'] });
    const [old, deployed] = [open(), open()];
    deployed.on('afterFail', () => {});
    const id = await old.workflows.start(before);
    deployed.workflows.register(after);
    await deployed.drain();
    assertHas((await old.workflows.get(id))?.error, { step: 'z', code: 'WORKFLOW_CHANGED' });
    await old.workflows.retry(id);
    await old.drain();
    assert.deepEqual(await old.workflows.waitFor(id), { a: 1, z: 'old' });
  },
};
