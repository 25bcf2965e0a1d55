import type { VNode } from 'preact';
import type { WorkerRow } from '../../wire.js';
import { link } from '../address.js';
import { usePoll } from '../api.js';
import { shortId, whole } from '../format.js';
import { Badge, Card, Empty, Facts, Heading, Loaded, Time } from '../parts.js';

function Worker({ worker }: { worker: WorkerRow }): VNode {
  const { id, host, pid, state, queues, startedAt, seenAt, jobCount, jobs } = worker;
  return (
    <section class="card worker">
      <h2>
        <span>
          {host ?? id}
          {pid !== undefined && <span class="muted"> · process {pid}</span>}
        </span>
        <Badge status={state} />
      </h2>
      <Facts
        facts={{
          Queues: queues.map((queue) => (
            <a key={queue} class="tag" href={link('', { queue })}>
              {queue}
            </a>
          )),
          Started: startedAt && <Time at={startedAt} />,
          Heartbeat: <Time at={seenAt} />,
        }}
      />
      <ul>
        {jobs.map((job) => (
          <li key={job.id}>
            <span>
              <a href={link(`jobs/${job.id}`)}>{job.name}</a> <code class="muted">{shortId(job.id)}</code>
            </span>
            <span class="muted">
              taken <Time at={job.takenAt} />
            </span>
          </li>
        ))}
        {jobCount > jobs.length && <li class="muted">And {whole(jobCount - jobs.length)} more</li>}
        {jobCount === 0 && <li class="muted">Idle</li>}
      </ul>
    </section>
  );
}

export function Workers(): VNode {
  return (
    <>
      <Heading title="Workers" note="Each with the jobs that it is running or has fetched ahead." />
      <Loaded from={usePoll<WorkerRow[]>('workers')}>
        {(workers) =>
          workers.length > 0 ? (
            <div class="workers">
              {workers.map((worker) => (
                <Worker key={worker.id} worker={worker} />
              ))}
            </div>
          ) : (
            <Card>
              <Empty title="No workers">
                Jobs wait until a process calls <code>queue.run</code>.
              </Empty>
            </Card>
          )
        }
      </Loaded>
    </>
  );
}
