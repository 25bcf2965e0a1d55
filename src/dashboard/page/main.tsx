import 'uplot/dist/uPlot.min.css';
import './styles/base.css';
import './styles/parts.css';
import './styles/views.css';
import { render, type VNode } from 'preact';
import { useEffect, useRef, useState } from 'preact/hooks';
import { type Address, link, useAddress } from './address.js';
import { post, Refusal, type Session, SessionContext } from './api.js';
import { Badge, Card, Empty } from './parts.js';
import { FailureList } from './views/failures.js';
import { Job } from './views/job.js';
import { Jobs } from './views/jobs.js';
import { Limits } from './views/limits.js';
import { Overview } from './views/overview.js';
import { Schedules } from './views/schedules.js';
import { Workers } from './views/workers.js';
import { Run, Runs } from './views/workflows.js';

const THEME_KEY = 'jobmap-theme';
const NOTICE_MS = 6000;

const SECTIONS: { path: string; title: string; icon: string; view(address: Address): VNode }[] = [
  {
    path: '',
    title: 'Overview',
    icon: 'M3 12h4l3-8 4 16 3-8h4',
    view: ({ params }) => <Overview params={params} />,
  },
  {
    path: 'jobs',
    title: 'Jobs',
    icon: 'M4 6h16M4 12h16M4 18h10',
    view: ({ id, params }) => (id ? <Job id={id} /> : <Jobs params={params} />),
  },
  {
    path: 'failures',
    title: 'Failures',
    icon: 'M12 4 3 20h18zM12 10v4M12 17v.1',
    view: ({ params }) => <FailureList params={params} />,
  },
  {
    path: 'workflows',
    title: 'Workflows',
    icon: 'M3 9h6v6H3zM15 3h6v6h-6zM15 15h6v6h-6zM9 12l6-6M9 12l6 6',
    view: ({ id, params }) => (id ? <Run id={id} /> : <Runs params={params} />),
  },
  {
    path: 'schedules',
    title: 'Schedules',
    icon: 'M12 3a9 9 0 1 0 .01 0M12 7v5l3 2',
    view: () => <Schedules />,
  },
  { path: 'limits', title: 'Limits', icon: 'M4 8h16M4 16h16M9 5v6M15 13v6', view: () => <Limits /> },
  {
    path: 'workers',
    title: 'Workers',
    icon: 'M4 4h16v7H4zM4 13h16v7H4zM8 7.5v.1M8 16.5v.1',
    view: () => <Workers />,
  },
];

function Icon({ path }: { path: string }): VNode {
  return (
    <svg class="icon" viewBox="0 0 24 24" aria-hidden="true">
      <path d={path} />
    </svg>
  );
}

/** Follows the system's theme until the reader chooses one. */
function useTheme(): [isDark: boolean, toggle: () => void] {
  const system = matchMedia('(prefers-color-scheme: dark)');
  const [chosen, setChosen] = useState(localStorage.getItem(THEME_KEY));
  const [isSystemDark, setSystemDark] = useState(system.matches);
  useEffect(() => system.addEventListener('change', ({ matches }) => setSystemDark(matches)), []);
  const isDark = chosen ? chosen === 'dark' : isSystemDark;
  document.documentElement.style.colorScheme = isDark ? 'dark' : 'light';
  const toggle = (): void => {
    localStorage.setItem(THEME_KEY, isDark ? 'light' : 'dark');
    setChosen(localStorage.getItem(THEME_KEY));
  };
  return [isDark, toggle];
}

function App(): VNode {
  const address = useAddress();
  const main = useRef<HTMLElement>(null);
  const [isDark, toggleTheme] = useTheme();
  const [access, setAccess] = useState<'write' | 'read'>();
  const [revision, setRevision] = useState(0);
  const [notice, setNotice] = useState<{ message: string; isError: boolean }>();

  useEffect(() => {
    if (access) return;
    post('access').then(
      () => setAccess('write'),
      (error) => error instanceof Refusal && error.status < 500 && setAccess('read'),
    );
  }, [revision, address]);
  useEffect(() => {
    const timer = setTimeout(() => setNotice(undefined), notice?.isError ? NOTICE_MS * 2 : NOTICE_MS);
    return () => clearTimeout(timer);
  }, [notice]);
  useEffect(() => scrollTo(0, 0), [address.section, address.id]);

  const session: Session = {
    canWrite: access === 'write',
    revision,
    refresh: () => setRevision((last) => last + 1),
    tell: (message, isError = false) => setNotice({ message, isError }),
  };
  const section = SECTIONS.find(({ path }) => path === address.section);
  return (
    <SessionContext.Provider value={session}>
      <button type="button" class="skip" onClick={() => main.current?.focus()}>
        Skip to content
      </button>
      <aside>
        <a class="brand" href={link('')}>
          <Icon path="M6 7h12M6 12h8M6 17h4" />
          jobmap
        </a>
        <nav aria-label="Sections">
          {SECTIONS.map(({ path, title, icon }) => (
            <a key={path} href={link(path)} aria-current={path === address.section ? 'page' : undefined}>
              <Icon path={icon} />
              {title}
            </a>
          ))}
        </nav>
        <div class="actions">
          {access === 'read' && <Badge status="cancelled">Read-only</Badge>}
          <button type="button" onClick={toggleTheme}>
            {isDark ? 'Light' : 'Dark'} theme
          </button>
        </div>
      </aside>
      <main ref={main} tabIndex={-1}>
        {section?.view(address) ?? (
          <Card>
            <Empty title="There is no such page">Choose a section from the menu.</Empty>
          </Card>
        )}
      </main>
      <div role="status">
        {notice && <p class={notice.isError ? 'notice is-error' : 'notice'}>{notice.message}</p>}
      </div>
    </SessionContext.Provider>
  );
}

render(<App />, document.body.appendChild(Object.assign(document.createElement('div'), { id: 'app' })));
