import { ID_LENGTH } from '../layout.js';

/** A run as a Lua table: how it is stored, read and sliced. `seq` and `rank` are those of its first job. */
export const RUNS = String.raw`
local HEAD = '>I6BBi8i8I6Bsss'

local function damaged() error('DAMAGED a part of the jobs is missing', 0) end

local function headField(seq) return format('h%d', seq) end
local function bodiesField(seq) return format('b%d', seq) end
local function countField(status, queue) return string.char(48 + status) .. queue end

local function packHead(run)
  return pack(HEAD, run.seq, run.count, run.status, run.rank, run.at, run.version,
    run.hasLarge and 1 or 0, run.queue, run.hold, run.lease) .. run.states
end

local function unpackHead(head)
  if not head then damaged() end
  local seq, count, status, rank, at, version, hasLarge, queue, hold, lease, rest = struct.unpack(HEAD, head)
  return {
    seq = seq, count = count, status = status, rank = rank, at = at, version = version,
    hasLarge = hasLarge == 1, queue = queue, hold = hold, lease = lease, states = sub(head, rest), bodies = false,
  }
end

local function loadBodies(runs)
  local fields = {}
  for index, run in ipairs(runs) do fields[index] = bodiesField(run.seq) end
  for index, bodies in ipairs(readAll(RUNS, fields)) do
    runs[index].bodies = bodies or damaged()
  end
end

local function pushIds(list, run)
  local bodies, count = run.bodies, #list
  for index = 1, run.count do
    list[count + index] = sub(bodies, (index - 1) * ${ID_LENGTH} + 1, index * ${ID_LENGTH})
  end
  return list
end

-- Of the NUL-ended items in owner[name], which begin at start, count items past the first skip.
-- Slices of one text are taken from left to right, so each goes on where the last one ended.
local function items(owner, name, start, skip, count)
  local text, find, mark = owner[name], string.find, name .. 'Passed'
  local passed, position = 0, start
  if owner[mark] then passed, position = unpack(owner[mark]) end
  for _ = passed + 1, skip do position = find(text, '\0', position, true) + 1 end
  local from = position
  for _ = 1, count do position = find(text, '\0', position, true) + 1 end
  owner[mark] = { skip + count, position }
  return sub(text, from, position - 1)
end

local function statesOf(owner, skip, count)
  if count == owner.count or string.byte(owner.states, -1) ~= 0 then return owner.states end
  return items(owner, 'states', 1, skip, count)
end

-- Some of a run's jobs as a run of their own. Unless they are all of them, its bodies must be loaded.
local function slice(run, skip, count)
  local bodies = run.bodies
  if count < run.count then
    bodies = sub(bodies, skip * ${ID_LENGTH} + 1, (skip + count) * ${ID_LENGTH})
      .. items(run, 'bodies', run.count * ${ID_LENGTH} + 1, skip, count)
  end
  return {
    seq = run.seq + skip, count = count, status = run.status, rank = run.rank + skip, at = run.at,
    version = run.version, hasLarge = run.hasLarge, queue = run.queue, hold = run.hold, lease = run.lease,
    states = statesOf(run, skip, count), bodies = bodies,
  }
end
`;

/** Runs in the form that `decodeJobs` reads. */
export const REPLIES = String.raw`
local function replyWith(runs, payloadLimit)
  local texts, large = {}, {}
  for index, run in ipairs(runs) do
    texts[index * 3 - 2] = format('%d\n%d\n%d\n%d\n%d\n%d\n%s\n%s\n%s',
      run.seq, run.count, run.status, run.rank, run.at, run.version, run.queue, run.hold, run.lease)
    texts[index * 3 - 1], texts[index * 3] = run.states, run.bodies
    if run.hasLarge then
      for _, id in ipairs(pushIds({}, run)) do
        local length = call('HSTRLEN', RUNS, id)
        if length > 0 then pushPair(large, id, length <= payloadLimit and call('HGET', RUNS, id)) end
      end
    end
  end
  return { texts, large }
end
`;
