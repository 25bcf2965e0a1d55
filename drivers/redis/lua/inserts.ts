import { ID_LENGTH, MAX_RUN_CHARS } from '../layout.js';

/** Adding jobs. The arguments after the request are the bodies of each new run, then large payloads after their ids. */
export const INSERTS = `
local function unpackInserts(fields, lastSeq)
  local runs = {}
  for index = 1, #fields, 8 do
    local run = newRun(lastSeq + 1, ARGV[#runs + 2], unpack(fields, index, index + 7))
    runs[#runs + 1], lastSeq = run, lastSeq + run.count
  end
  return runs
end

-- The ids of the new jobs, or nothing if one is taken.
local function checkInserts(runs)
  local ids = {}
  for _, run in ipairs(runs) do pushIds(ids, run) end
  local found = readAll(IDS, ids)
  for index = 1, #found do
    if found[index] then return nil end
  end
  return ids
end

local function insert(runs, ids, lastSeq)
  local locators, passed = {}, 0
  for _, run in ipairs(runs) do
    local queue = run.queue
    for job = passed + 1, passed + run.count do
      locators[job * 2 - 1], locators[job * 2] = ids[job], pack(LOCATOR, lastSeq + job, queue)
    end
    admit(run)
    passed = passed + run.count
  end
  for index = #runs + 2, #ARGV, 2 do pushPair(newFields, ARGV[index], ARGV[index + 1]) end
  writeAll('HSET', IDS, locators)
  call('HSET', META, 'seq', format('%d', lastSeq + passed))
  flush()
end
`;

/**
 * Turns the inbox into runs, which every script does before it looks at jobs. Each job there is its
 * `NewRun` as JSON and its bodies. They are the jobs with the highest `seq`.
 */
export const FILING = `
local function newRun(seq, bodies, count, queue, status, hold, rankOffset, at, states, hasLarge)
  return runFrom(hasLarge, seq, count, status, seq + rankOffset, at, 0, queue, hold, '', states, bodies)
end

local function admit(run)
  tally(run, run.count)
  create(run, false)
end

local function fileInbox()
  local inbox = call('LRANGE', INBOX, '0', '-1')
  if #inbox == 0 then return end
  local seq, index = call('HGET', META, 'seq') - #inbox / 2 + 1, 1
  -- A removal comes first, so this runs when Redis is full.
  call('DEL', INBOX)
  while inbox[index] do
    local shape, ids, rows, bytes = inbox[index], {}, {}, 0
    while inbox[index] == shape and bytes < ${MAX_RUN_CHARS} do
      local bodies = inbox[index + 1]
      ids[#ids + 1], rows[#rows + 1] = sub(bodies, 1, ${ID_LENGTH}), sub(bodies, ${ID_LENGTH} + 1)
      index, bytes = index + 2, bytes + #bodies
    end
    admit(newRun(seq, table.concat(ids) .. table.concat(rows), #ids, unpack(cjson.decode(shape), 2)))
    seq = seq + #ids
  end
  flush()
  saveCounts()
end
`;
