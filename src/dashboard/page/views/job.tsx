import type { VNode } from 'preact';
import type { Attempt, JobView } from '../../wire.js';
import { go, link } from '../address.js';
import { usePoll } from '../api.js';
import { date, duration } from '../format.js';
import { Action, Badge, Card, Facts, Heading, Loaded, Time } from '../parts.js';
import { isUnfinished } from './jobs.js';

function factsOf(job: JobView): Parameters<typeof Facts>[0]['facts'] {
  const { queue, group, tags, workflowId, scheduleId, startedAt, finishedAt } = job;
  const when = (at: number | undefined): string | undefined => (at === undefined ? undefined : date(at));
  return {
    Status: <Badge status={job.status} />,
    Queue: <a href={link('', { queue })}>{queue}</a>,
    Attempt: String(job.attempt),
    Priority: String(job.priority),
    'Waits for': job.blockedOn,
    Crashes: job.crashes,
    Group: group && <a href={link('jobs', { queue, group })}>{group}</a>,
    Tags:
      tags.length > 0 &&
      tags.map((tag) => (
        <a key={tag} class="tag" href={link('jobs', { queue, tag })}>
          {tag}
        </a>
      )),
    'Unique key': job.unique,
    Schedule: scheduleId && <a href={link('schedules')}>{scheduleId}</a>,
    Workflow: workflowId && <a href={link(`workflows/${workflowId}`)}>See its graph</a>,
    Added: when(job.createdAt),
    Due: when(job.runAt),
    Started: when(startedAt),
    Ended: when(finishedAt),
    Took: startedAt && finishedAt && duration(finishedAt - startedAt),
    Expires: when(job.expiresAt),
    Deadline: when(job.deadline),
  };
}

function Errors({ errors }: { errors: Attempt[] }): VNode {
  return (
    <Card title="Errors">
      {errors.toReversed().map(({ attempt, at, name, message, code, stack }, index) => (
        <details key={`${at} ${attempt}`} class="attempt" open={index === 0}>
          <summary>
            <span class="muted">
              Attempt {attempt}, <Time at={at} />
            </span>{' '}
            <span class="error">
              {name}
              {code && ` (${code})`}: {message}
            </span>
          </summary>
          <pre>{stack ?? 'No stack is stored.'}</pre>
        </details>
      ))}
    </Card>
  );
}

export function Job({ id }: { id: string }): VNode {
  const path = `jobs/${id}`;
  const loading = usePoll<JobView>(path);
  const status = loading.data?.status;
  return (
    <>
      <Heading title={loading.data?.name ?? 'Job'} note={<code>{id}</code>}>
        {status === 'failed' && (
          <Action label="Retry" path={`${path}/retry`} done="The job has a new set of attempts." />
        )}
        {isUnfinished(status) && (
          <Action
            label="Cancel"
            isDanger
            path={`${path}/cancel`}
            done="Cancelled the job."
            question="The job ends, and its handler is told to stop if it is running."
          />
        )}
        {status && (
          <Action
            label="Remove"
            isDanger
            path={`${path}/remove`}
            done="Removed the job."
            question="The job is deleted with its payload and errors. This cannot be undone."
            afterwards={() => go('jobs')}
          />
        )}
      </Heading>
      <Loaded from={loading}>
        {(job) => (
          <div class="split">
            <Card>
              <Facts facts={factsOf(job)} />
            </Card>
            <div class="stack">
              {job.unreadable && <p class="alert">{job.unreadable}</p>}
              {job.errors.length > 0 && <Errors errors={job.errors} />}
              {Object.entries({ ...job.values, payload: job.values.payload ?? 'None' }).map(
                ([title, text]) =>
                  text !== undefined && (
                    <Card key={title} title={title}>
                      <pre>{text}</pre>
                    </Card>
                  ),
              )}
            </div>
          </div>
        )}
      </Loaded>
    </>
  );
}
