import { createRequire } from 'node:module';
import { Command, Option } from 'commander';
import { integer, list } from './flags.js';
import { warn } from './text.js';

const TIME = 'a time such as 2030-01-31T09:00Z, or an age such as 7d';
const YES = ['-y, --yes', 'do not ask'] as const;

/** An action whose code is loaded when it is chosen, so that the help and each command start quickly. */
function lazy<Module, Name extends keyof Module>(load: () => Promise<Module>, name: Name) {
  return async function action(this: Command): Promise<void> {
    const run = (await load())[name] as (flags: object, ...args: unknown[]) => Promise<void>;
    await run(this.optsWithGlobals(), ...this.processedArgs);
  };
}

/** Every command, with its options and help. */
export function createProgram(): Command {
  const { version } = createRequire(import.meta.url)('jobmap/package.json') as { version: string };
  const program = new Command('jobmap')
    .description('Run, inspect and repair jobmap queues.')
    .version(version)
    .option('-u, --url <url>', 'the store (default: JOBMAP_URL, or sqlite:./jobmap.db)')
    .option('-n, --namespace <name>', 'its namespace (default: JOBMAP_NAMESPACE, or jobmap)')
    .option('-q, --queue <name>', 'the queue (default: default)')
    .option('-m, --module <path>', 'use the queue that this module exports, with its schemas and plugins')
    .option('--allow-eviction', 'add jobs to a Redis that may evict them')
    .option('--json', 'print JSON')
    .configureHelp({ showGlobalOptions: true })
    .configureOutput({ outputError: (text) => warn(text.trimEnd()) })
    .exitOverride();
  addWorking(program.commandsGroup('Run:'));
  addJobs(program.commandsGroup('Jobs:'));
  addFeatures(program.commandsGroup('Schedules, workflows and the audit log:'));
  addStore(program.commandsGroup('The store:'));
  return program;
}

function addWorking(program: Command): void {
  program
    .command('work')
    .description('run the queue that a TypeScript or JavaScript module exports')
    .argument('<module>')
    .option('-c, --concurrency <count>', 'jobs at once in each process', integer, 1)
    .option('--queues <names>', 'the queues to serve, the most urgent first', list)
    .option('--drain', 'exit when nothing is due')
    .option('--grace <duration>', 'how long running jobs may take after SIGTERM', '25s')
    .option('-p, --processes <count>', 'supervise this many workers', integer)
    .option('--isolate', 'run handlers in child processes, which are killed past their ttr')
    .option('--max-jobs <count>', 'with --isolate: replace a child after this many jobs', integer)
    .option(
      '--max-memory-mb <size>',
      'with --isolate: replace a child that has grown past this (default: 512)',
      integer,
    )
    .option('--health-port <port>', 'answer GET /live and GET /health on this port', integer)
    .option('--health-host <host>', 'the address for that (default: 127.0.0.1)')
    .option('--quiet', 'log no line for a job that is done')
    .addOption(new Option('--supervised').hideHelp())
    .action(lazy(() => import('./commands/work.js'), 'work'));
  program
    .command('serve')
    .description('serve the HTTP API and the dashboard')
    .option('--port <port>', '0 takes a free one (default: 8080)', integer)
    .option('--host <host>', 'the address to listen on; any but loopback needs a token (default: 127.0.0.1)')
    .option('--token <token>', 'lets its bearer do anything (default: JOBMAP_TOKEN)')
    .option('--read-token <token>', 'lets its bearer read (default: JOBMAP_READ_TOKEN)')
    .option('--hosts <names>', 'the host names that requests may use', list)
    .option('--base-path <path>', 'the path under which a proxy passes requests on')
    .option(
      '--keep <duration>',
      'how long to keep done and cancelled jobs, or forever (default: 24h, 10,000 a queue)',
    )
    .action(lazy(() => import('./commands/serve.js'), 'serve'));
}

function withFilter(command: Command): Command {
  return command
    .option('--name <name>', 'only jobs of this name')
    .option('--group <key>', 'only jobs of this group')
    .option('--tag <tag>', 'only jobs with this tag')
    .option('--text <text>', 'only jobs with this text in their payload')
    .option('--after <time>', `only jobs added since: ${TIME}`)
    .option('--before <time>', 'only jobs added before');
}

function addJobs(program: Command): void {
  const inspect = () => import('./commands/inspect.js');
  const operate = () => import('./commands/operate.js');
  program
    .command('add')
    .description('add a job and print its id, or add a file of jobs')
    .argument('[name]')
    .argument('[payload]', 'as JSON')
    .option('-f, --file <path>', 'JSON Lines, or - for stdin: a job on each line, or with a name, a payload')
    .option('--from-line <number>', 'with --file: skip the lines before this', integer)
    .option('--delay <duration>', 'start no sooner than this, as in 5m')
    .option('--run-at <time>', 'start no sooner than this time')
    .option('--priority <number>', 'from -1000 to 1000; higher runs first', integer)
    .option('--attempts <count>', 'failures allowed', integer)
    .option('--ttr <duration>', 'time to run')
    .option('--group <key>', 'its group')
    .option('--unique <key>', 'add nothing while a job has this key')
    .option('--tags <tags>', 'its tags, with commas between', list)
    .action(lazy(() => import('./commands/add.js'), 'add'));
  program
    .command('stats')
    .description('count the jobs of every queue, or of --queue')
    .action(lazy(inspect, 'stats'));
  withFilter(program.command('list').description("list a queue's jobs"))
    .option('-s, --status <statuses>', 'waiting, delayed, blocked, reserved, done, failed or cancelled', list)
    .option('--order <order>', 'asc or desc (default: asc)')
    .option('--limit <count>', 'up to 1000', integer, 50)
    .option('--cursor <cursor>', 'go on from an earlier page')
    .action(lazy(inspect, 'list'));
  program
    .command('show')
    .description('show a job, with its errors')
    .argument('<id>')
    .action(lazy(inspect, 'show'));
  withFilter(program.command('retry').description('give failed jobs new attempts').argument('[ids...]'))
    .option('--all', "all of the queue's failed jobs that match")
    .option(...YES)
    .action(lazy(operate, 'retry'));
  withFilter(program.command('cancel').description('cancel jobs that have not ended').argument('[ids...]'))
    .option('--all', "all of the queue's jobs that match")
    .option(...YES)
    .action(lazy(operate, 'cancel'));
  program
    .command('remove')
    .description('delete jobs')
    .argument('<ids...>')
    .option(...YES)
    .action(lazy(operate, 'remove'));
  program
    .command('purge')
    .description("delete a queue's jobs by status")
    .requiredOption('-s, --status <statuses>', 'done, failed, cancelled, waiting, delayed or blocked', list)
    .option('--before <time>', `only older ones: ${TIME}`)
    .option(...YES)
    .action(lazy(operate, 'purge'));
  program
    .command('pause')
    .description('stop all workers from taking jobs of a queue')
    .option('--group <key>', 'only of this group')
    .option('--for <duration>', 'resume after this long')
    .action(lazy(operate, 'pause'));
  program
    .command('resume')
    .description('end a pause')
    .option('--group <key>', 'that of this group')
    .action(lazy(operate, 'resume'));
}

function addFeatures(program: Command): void {
  const ofSchedules = () => import('./commands/schedules.js');
  const schedules = program
    .command('schedules')
    .description("list, pause, run or remove a queue's schedules");
  schedules
    .command('list', { isDefault: true })
    .description('list them, with their next runs')
    .action(lazy(ofSchedules, 'list'));
  schedules.command('pause <id>').description('make no more jobs').action(lazy(ofSchedules, 'pause'));
  schedules.command('resume <id>').description('end a pause').action(lazy(ofSchedules, 'resume'));
  schedules
    .command('run <id>')
    .description('make a job now, and print its id')
    .action(lazy(ofSchedules, 'run'));
  schedules
    .command('remove <id>')
    .description('delete one')
    .option(...YES)
    .action(lazy(ofSchedules, 'remove'));

  const ofWorkflows = () => import('./commands/workflows.js');
  const workflows = program
    .command('workflows')
    .description('list, show, retry, cancel or remove runs of workflows');
  workflows
    .command('list', { isDefault: true })
    .description('list them')
    .option('-s, --status <status>', 'running, done, failed or cancelled')
    .option('--name <name>', 'only runs of this workflow')
    .option('--limit <count>', 'up to 1000', integer, 50)
    .option('--cursor <cursor>', 'go on from an earlier page')
    .action(lazy(ofWorkflows, 'list'));
  workflows.command('show <id>').description('show a run, with its steps').action(lazy(ofWorkflows, 'show'));
  workflows
    .command('retry <id>')
    .description('go on from a failure or a cancel')
    .action(lazy(ofWorkflows, 'retry'));
  workflows
    .command('cancel <id>')
    .description('cancel a run, and compensate')
    .option(...YES)
    .action(lazy(ofWorkflows, 'cancel'));
  workflows
    .command('remove <id>')
    .description('delete a run that has ended')
    .option(...YES)
    .action(lazy(ofWorkflows, 'remove'));

  program
    .command('audit')
    .description('check the audit log')
    .command('verify')
    .description('check its chain of hashes, and with JOBMAP_AUDIT_SECRET its signatures')
    .option('--anchor <seq:hash>', 'a point that the log must still lead through')
    .action(lazy(() => import('./commands/audit.js'), 'verify'));
}

function addStore(program: Command): void {
  program
    .command('migrate')
    .description('create or upgrade the store')
    .option('--print', 'print the SQL, and do not connect')
    .option('--from <format>', 'with --print: the format that the tables have (default: 0, none)', integer)
    .action(lazy(() => import('./commands/migrate.js'), 'migrate'));
  program
    .command('doctor')
    .description('check the connection, the back end and the queues, and name remedies')
    .action(lazy(() => import('./commands/doctor.js'), 'doctor'));
  program
    .command('move')
    .description('carry unfinished and failed jobs, schedules, workflows and limits to another store')
    .option('--to <url>', 'the other store (default: JOBMAP_TO_URL)')
    .option('--to-namespace <name>', 'its namespace (default: the same)')
    .option('--abandon', 'open up a store whose interrupted move cannot be completed')
    .option(...YES)
    .action(lazy(() => import('./commands/move.js'), 'move'));
}
