import { beforeAll, describe, expect, test } from 'vitest';
import { compile } from './compile.js';

const PRELUDE = `
import { batch, chain, createQueue, defineWorkflow, group, type Handlers, type PayloadOf, type Plugin, type Queue, type WithResult } from 'jobmap';
import { MemoryQueue } from 'jobmap/memory';
import { SqliteQueue } from 'jobmap/sqlite';
import { z } from 'zod';
interface Jobs {
  email: { to: string; subject?: string };
  resize: WithResult<{ url: string }, { bytes: number }>;
  sweep: undefined;
}
const queue = createQueue<Jobs>();
const payload = { to: 'a' };
type Same<A, B> = (<T>() => T extends A ? 1 : 2) extends <T>() => T extends B ? 1 : 2 ? true : false;
declare function is<Expected>(): <Actual>(value: Actual, ...proof: Same<Expected, Actual> extends true ? [] : [never]) => void;
`;

// biome-ignore format: a row for each case
const MISTAKES = [
  [`queue.addJob('emial', { payload })`, /'"emial"' is not assignable/],
  [`queue.addJob('emial')`, /'"emial"' is not assignable/],
  [`queue.addJob('email', { payload: { to: 1 } })`, /'number' is not assignable to type 'string'/],
  [`queue.addJob('email', { payload: {} })`, /'to' is missing/],
  [`queue.addJob('email', { payload: { to: 'a', cc: 'b' } })`, /'cc' does not exist/],
  [`queue.addJob('resize', { payload })`, /'url' is missing/],
  [`queue.addJob('email')`, /Expected 2 arguments/],
  [`queue.addJob('email', { delay: '1s' })`, /'payload' is missing/],
  [`queue.addJob('sweep', { payload })`, /not assignable to type 'undefined'/],
  [`queue.addJob('email', { payload, dealy: '1s' })`, /'dealy' does not exist/],
  [`queue.addJob('sweep', { dealy: '1s' })`, /'dealy' does not exist/],
  [`queue.addJob('email', { payload, delay: 5000 })`, /not assignable to type 'Duration/],
  [`queue.addJob('email', { payload, delay: '5 fortnights' })`, /not assignable to type 'Duration/],
  [`queue.addJob('email', { payload, backoff: () => '1s' })`, /'Backoff/],
  [`queue.addJobs([{ name: 'emial', payload }])`, /"emial"/],
  [`queue.addJobs([{ name: 'resize', payload }])`, /'url' is missing/],
  [`queue.setHandlers({ email() {}, sweep() {} })`, /'resize' is missing/],
  [`queue.setHandlers({ email() {}, sweep() {}, resize: () => ({ bytes: 1 }), other() {} })`, /'other' does not exist/],
  [`queue.setHandler('resize', async () => ({ bytes: '1' }))`, /'string' is not assignable to type 'number'/],
  [`queue.setHandler('resize', async () => {})`, /'void' is not assignable to type '{ bytes: number; }'/],
  [`queue.setHandler('email', ({ payload }) => payload.url)`, /'url' does not exist/],
  [`queue.setHandler('resize', (job) => { job.complete(); return { bytes: 1 }; })`, /Expected 1-2 arguments/],
  [`queue.on('completed', () => {})`, /'"completed"' is not assignable/],
  [`queue.on('afterExec', (job) => job.payload?.url)`, /'url' does not exist/],
  [`queue.on('afterPush', (job) => job.result)`, /'result' does not exist/],
  [`queue.listJobs({ name: 'emial' })`, /"emial"/],
  [`queue.purge({ status: 'reserved' })`, /'"reserved"' is not assignable/],
  [`queue.schedules.set('s', { every: '1m', name: 'email', payload: { to: 1 } })`, /'number' is not assignable to type 'string'/],
  [`queue.schedules.set('s', { every: '1m', cron: '@daily', name: 'sweep' })`, /not assignable to type 'undefined'/],
  [`queue.limits.set({ rate: { max: 1, per: 1000 } })`, /not assignable to type 'Duration/],
  [`queue.workflows.start(chain({ name: 'sweep' }, { name: 'emial', payload }))`, /"emial"/],
  [`queue.workflows.start(chain({ name: 'sweep' }, group([{ name: 'resize', payload }])))`, /'url' is missing/],
  [`queue.workflows.start(batch([{ name: 'sweep' }], { onFailure: { name: 'email' } }))`, /'payload' is missing/],
  [`defineWorkflow('w').step('a', () => 1).step('b', () => 2, { after: ['c'] })`, /'"c"' is not assignable to type '"a"'/],
  [`defineWorkflow('w').step('a', () => 1).step('a', () => 2)`, /a name that no other step has/],
  [`defineWorkflow('w').step('a', () => 1).step('b', (job) => job.parentResults.a)`, /'a' does not exist/],
  [`queue.workflows.start(defineWorkflow<{ n: number }>('w').step('a', () => 1), { n: '1' })`, /'string' is not assignable to type 'number'/],
  [`createQueue<Jobs>({ concurrency: 2 })`, /'concurrency' does not exist/],
  [`createQueue<Jobs>({ defaults: { byName: { emial: {} } } })`, /'emial' does not exist/],
  [`createQueue<Jobs>({ schemas: { email: z.object({ to: z.number() }) } })`, /'number' is not assignable to type 'string'/],
  [`new MemoryQueue<Jobs>().addJob('email', { payload, tx: {} })`, /'tx' does not exist/],
  [`new MemoryQueue<Jobs>({ durability: 'power-loss' })`, /'durability' does not exist/],
  [`new SqliteQueue<Jobs>().addJob('email', { payload, tx: 'mine' })`, /'SqliteDatabase/],
];

const USES = {
  'a job with no payload needs none': `
    queue.addJob('sweep');
    queue.addJob('sweep', { delay: '5m' });
    queue.addJobs([{ name: 'sweep' }, { name: 'email', payload, priority: 1 }]);
    const other = createQueue<{ a: void; b: WithResult<undefined, number>; c: { n: number } | undefined }>();
    other.addJob('a'), other.addJob('b'), other.addJob('c'), other.addJob('c', { payload: { n: 1 } });`,
  'a queue with no JobMap takes any job': `
    const loose = createQueue({ url: process.env.URL, defaults: { byName: { a: { attempts: 1 } } } });
    loose.addJob('a'), loose.addJob('b', { payload: 1 });
    loose.setHandlers({ c: ({ payload }) => is<unknown>()(payload) });`,
  'a payload may be a union, or any': `
    const other = createQueue<{ a: { x: 1 } | { y: 2 }; flag: boolean; b: any }>();
    other.addJob('a', { payload: { y: 2 } }), other.addJob('flag', { payload: true });
    other.addJob('b', { payload: 1 });
    other.setHandler('b', ({ payload }) => payload.anything);`,
  "an id carries its job's result type, and is a string": `
    const id = await queue.addJob('resize', { payload: { url: 'u' } });
    is<{ bytes: number }>()(await queue.waitFor(id));
    is<{ url: string } | undefined>()((await queue.getJob(id))?.payload);
    const text: string = id;
    is<unknown>()(await queue.waitFor(text));
    is<{ bytes: number }>()(await queue.waitFor<'resize'>(text));`,
  'the name narrows jobs, events and middleware': `
    const job = await queue.getJob('id');
    if (job?.name === 'resize') is<{ bytes: number } | undefined>()(job.result);
    is<string | undefined>()((await queue.listJobs({ name: 'email' })).jobs.at(0)?.payload.to);
    queue.on('afterExec', (event) => event.name === 'resize' && is<number>()(event.result.bytes));
    queue.onAny((name, event) => name === 'afterError' && is<boolean>()(event.willRetry));
    queue.middleware.push.add('a', (job, next) => (job.name === 'email' ? job.payload.to : next()));
    queue.middleware.exec.add('a', (job, next) => (job.name === 'resize' ? job.payload.url : next()));
    const held = await queue.reserve();
    if (held?.name === 'resize') await held.complete({ bytes: held.payload.url.length });`,
  "handlers can live in another module, and inline ones get the queue's own class": `
    const handlers: Handlers<Jobs> = { email() {}, resize: () => ({ bytes: 1 }), sweep: (_, q) => q.addJob('sweep') };
    queue.setHandlers(handlers).setHandler('sweep', (_, q) => q.stats());`,
  'workflows nest, and can be built apart from their queue': `
    const mails = ['a', 'b'].map((to) => ({ name: 'email' as const, payload: { to } }));
    const flow = chain({ name: 'sweep', delay: '1s' }, group(...mails), group(mails), batch(mails, { onComplete: { name: 'sweep' } }));
    queue.workflows.start(flow), queue.workflows.start(group(['a'].map((to) => ({ name: 'email', payload: { to } }))));
    queue.workflows.start(chain({ name: 'resize', payload: { url: 'u' } }, chain({ name: 'sweep' })), { tx: {} });
    createQueue().workflows.start(chain({ name: 'anything', payload: 1 as unknown }));
    const exact = createQueue<{ a: { mode: 'x' | 'y'; at: [1, Date]; list: { on: true }[] } }>();
    exact.workflows.start(chain({ name: 'a', payload: { mode: 'x', at: [1, new Date()], list: [{ on: true }] } }));`,
  'a step of a graph knows its input, and the results of the steps before it': `
    const graph = defineWorkflow<{ n: number }>('w')
      .step('a', async ({ payload }) => payload.n, { compensate: ({ result }) => is<number>()(result) })
      .step('b', () => 'text', { after: ['a'], when: ({ parentResults }) => parentResults.a > 0 })
      .step('c', ({ parentResults: { a, b } }) => { is<number>()(a); is<string | undefined>()(b); return true; }, { after: ['b'] })
      .step('d', () => [1], { after: ['a', 'c'], attempts: 2 });
    const results = await queue.workflows.waitFor(await queue.workflows.start(graph, { n: 1 }));
    is<boolean | undefined>()(results.c), is<number[]>()(results.d);
    const inferred = defineWorkflow('w').step('a', ({ payload }: { payload: { id: string } }) => payload.id);
    inferred.step('b', ({ payload }) => is<string>()(payload.id));
    queue.workflows.start(inferred, { id: 'x' }), queue.workflows.start(defineWorkflow('w').step('a', () => 1));`,
  'every queue class is a Queue': `
    const all: Queue<Jobs>[] = [queue, new MemoryQueue<Jobs>(), new SqliteQueue<Jobs>()];
    await using closed = createQueue<Jobs>();`,
  'a generic plugin fits any typed queue': `
    const counter: Plugin<{ count(): number }> = {
      name: 'counter',
      setup(queue) {
        queue.on('afterExec', ({ id, name }) => id + name.length);
        queue.middleware.exec.add('time', (job, next) => job.attempt > 0 && next());
        return { count: () => 1 };
      },
      beforeReserve() {},
    };
    const quiet: Plugin = { name: 'quiet', setup() {}, async beforeReserve() {} };
    const typed: Plugin<void, Jobs> = { name: 'typed', setup: (queue) => void queue.addJob('sweep') };
    is<number>()(queue.use(counter).count());
    createQueue<Jobs>({ plugins: [counter, quiet, typed] }), createQueue({ plugins: [counter] });
    new MemoryQueue<Jobs>({ plugins: [counter] }).use(typed), new SqliteQueue<{ a: 1 }>().use(counter);`,
  'the console, pino, JSON and zod fit their options': `
    const { pino } = await import('pino');
    createQueue<Jobs>({ logger: pino(), serializer: JSON, schemas: { email: z.object({ to: z.string() }) } });
    createQueue<Jobs>({ logger: console });`,
  'a name that is generic, or one of several, can be passed on': `
    const add = <Name extends keyof Jobs>(name: Name, payload: PayloadOf<Jobs, Name>) => queue.addJob(name, { payload });
    add('email', payload);
    queue.on('afterFail', (job) => queue.addJob(job.name, { payload: job.payload }));
    declare const either: PayloadOf<Jobs, 'resize' | 'sweep'>;
    is<{ url: string } | undefined>()(either);`,
};

describe('the compiler', () => {
  let errors = [];
  const messagesOf = (name) => errors.filter((error) => error.name === name).map(({ message }) => message);

  beforeAll(() => {
    const modules = [...MISTAKES.map(([code]) => [code, code]), ...Object.entries(USES)];
    ({ errors } = compile(Object.fromEntries(modules.map(([name, code]) => [name, PRELUDE + code]))));
  });

  test.for(MISTAKES)('refuses %s', ([code, message]) => {
    expect(messagesOf(code)).toEqual([expect.stringMatching(message)]);
  });

  test.for(Object.keys(USES))('%s', (name) => {
    expect(messagesOf(name)).toEqual([]);
  });
});

test('the cost of a JobMap grows in step with its size, and 500 jobs are cheap', () => {
  const costOf = (size) => {
    const each = (line) => Array.from({ length: size }, (_, n) => line(n)).join('\n');
    const { errors, instantiations } = compile({
      app: `
        import { createQueue, type WithResult } from 'jobmap';
        interface Jobs { ${each((n) => `job${n}: WithResult<{ in${n}: string }, { out${n}: string }>;`)} }
        const queue = createQueue<Jobs>({ plugins: [{ name: 'plugin', setup() {} }] });
        queue.setHandlers({ ${each((n) => `job${n}: async ({ payload }) => ({ out${n}: payload.in${n} }),`)} });
        ${each((n) => `(await queue.waitFor(await queue.addJob('job${n}', { payload: { in${n}: '' } }))).out${n};`)}
        queue.addJobs([{ name: 'job1', payload: { in1: '' } }]);
        queue.on('afterExec', (job) => job.name === 'job1' && job.result.out1);
        queue.middleware.push.add('a', (job) => job.name === 'job1' && job.payload.in1);
        queue.middleware.exec.add('a', (job) => job.name === 'job1' && job.payload.in1);
        (await queue.getJob('id'))?.status;
        (await queue.reserve())?.release();`,
    });
    expect(errors).toEqual([]);
    return instantiations;
  };
  const [small, large] = [costOf(100), costOf(500)];
  expect(large).toBeLessThan(small * 5);
  expect(large).toBeLessThan(250_000);
});
