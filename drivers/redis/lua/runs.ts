import { ID_LENGTH } from '../layout.js';

/** A run as a Lua table: how it is stored, read and sliced. `seq` and `rank` are those of its first job. */
export const RUNS = String.raw`
-- Replies carry heads as they are stored, so decode.ts reads them too.
local HEAD = '>BI6BBi8i8I6sss'
local HEAD_AND_STATES = HEAD .. 'c0'

local function damaged() error('DAMAGED a part of the jobs is missing', 0) end

local function headField(seq) return pack('>I6B', seq, 0) end
local function bodiesField(seq) return pack('>I6B', seq, 1) end
local function countField(status, queue) return string.char(48 + status) .. queue end

-- It names the fields that come later too, because growing a table costs more than making one.
local function runFrom(hasLarge, seq, count, status, rank, at, version, queue, hold, lease, states, bodies)
  return {
    hasLarge = hasLarge, seq = seq, count = count, status = status, rank = rank, at = at, version = version,
    queue = queue, hold = hold, lease = lease, states = states, bodies = bodies, head = false, span = false,
  }
end

local function packHead(run)
  return pack(HEAD_AND_STATES, run.hasLarge and 1 or 0, run.seq, run.count, run.status, run.rank, run.at, run.version,
    run.queue, run.hold, run.lease, run.states)
end

local function unpackHead(head, bodies)
  if not head then damaged() end
  local hasLarge, seq, count, status, rank, at, version, queue, hold, lease, rest = struct.unpack(HEAD, head)
  local run = runFrom(hasLarge == 1, seq, count, status, rank, at, version, queue, hold, lease, sub(head, rest), bodies)
  run.head = head
  return run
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
-- Slices of one text are mostly taken from left to right, so each goes on where the last one ended.
local function items(owner, name, start, skip, count)
  local text, find, mark = owner[name], string.find, name .. 'Passed'
  local passed, position = 0, start
  if owner[mark] and owner[mark][1] <= skip then passed, position = unpack(owner[mark]) end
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
  return runFrom(run.hasLarge, run.seq + skip, count, run.status, run.rank + skip, run.at, run.version,
    run.queue, run.hold, run.lease, statesOf(run, skip, count), bodies)
end
`;

/** Makes a `RunsReply` of the head and bodies of each run. */
export const REPLIES = `
local function replyWith(texts, payloadLimit)
  local large = {}
  for index = 1, #texts, 2 do
    if string.byte(texts[index]) == 1 then
      for _, id in ipairs(pushIds({}, unpackHead(texts[index], texts[index + 1]))) do
        local length = call('HSTRLEN', RUNS, id)
        if length > 0 then pushPair(large, id, length <= payloadLimit and call('HGET', RUNS, id)) end
      end
    end
  end
  return { texts, large }
end
`;
