/**
 * The order of runs. An entry of `lines` is the position of a run's first job, in bytes that sort as
 * scans do, and then its count. No job of a line ever sorts between two jobs of another run.
 */
export const LINES = `
-- Two's complement sorts rightly behind a byte that puts the negative places first.
local function positionOf(queue, line, hold, place, seq)
  return pack('>sBsBi8I6', queue, line, hold, place < 0 and 0 or 1, place, seq)
end

local function entryOf(run, line)
  local hold, place = run.hold, line <= BLOCKED and run.rank or run.at
  if line == ANY then hold, place = '', 0 end
  return pack('>sBsBi8I6B', run.queue, line, hold, place < 0 and 0 or 1, place, run.seq, run.count)
end

-- Gives the place, seq and count.
local function unpackEntry(entry)
  return struct.unpack('>i8I6B', entry, #entry - 14)
end

-- How many jobs of an entry sort before a position that has the same hold.
local function countBefore(entry, line, place, seq)
  local firstPlace, firstSeq, count = unpackEntry(entry)
  local before = seq - firstSeq
  if line <= BLOCKED then
    local steps = place - firstPlace
    before = steps + (before > steps and 1 or 0)
  elseif place ~= firstPlace then
    before = place > firstPlace and count or 0
  end
  return math.max(0, math.min(count, before))
end

-- The last entry with this hold that starts before the position.
local function entryBefore(queue, line, hold, place, seq)
  return call('ZREVRANGEBYLEX', LINES, '(' .. positionOf(queue, line, hold, place, seq),
    '[' .. pack('sBs', queue, line, hold), 'LIMIT', '0', '1')[1]
end

local function runOf(entry)
  local _, seq = unpackEntry(entry)
  return unpackHead(call('HGET', RUNS, headField(seq)))
end
`;

/** Finding runs by their place in a line, or by the jobs in them. */
export const SEARCHES = `
local function lineStart(queue, line) return '[' .. pack('sB', queue, line) end
local function lineEnd(queue, line) return '(' .. pack('sB', queue, line + 1) end
local function timeBound(queue, line, at) return '(' .. positionOf(queue, line, '', at, 0) end

-- A selection lists runs, each with the parts of it that are meant, in order: { skip, count }.

-- Selects the first jobs between two bounds, or going down the last ones.
local function selectBetween(from, to, wanted, descending)
  local fields, parts = {}, {}
  -- Full runs fill any claim within one small page.
  local page = math.min(wanted, 32)
  while wanted > 0 do
    local entries = call(descending and 'ZREVRANGEBYLEX' or 'ZRANGEBYLEX', LINES, from, to, 'LIMIT', '0', page)
    for _, entry in ipairs(entries) do
      local _, seq, count = unpackEntry(entry)
      local taken = math.min(count, wanted)
      fields[#fields + 1] = headField(seq)
      parts[#fields] = { skip = descending and count - taken or 0, count = taken }
      wanted = wanted - taken
      if wanted == 0 then break end
    end
    if #entries < page then break end
    from, page = '(' .. entries[page], wanted
  end
  local runs = readAll(RUNS, fields)
  for index, head in ipairs(runs) do
    runs[index] = unpackHead(head)
    runs[index].parts = { parts[index] }
  end
  return runs
end

local function runWith(queue, seq)
  local entry = entryBefore(queue, ANY, '', 0, seq + 1)
  local run = entry and runOf(entry)
  return run and seq < run.seq + run.count and run
end

-- Selects spans of consecutive jobs, { queue, seq, count }, given by rising seq. Gives nothing if a job is missing.
local function selectSpans(spans)
  local fields, runs, run = {}, {}, nil
  for index, span in ipairs(spans) do fields[index] = headField(span.seq) end
  local heads = readAll(RUNS, fields)
  for index, span in ipairs(spans) do
    local seq, stop = span.seq, span.seq + span.count
    while seq < stop do
      if not run or seq >= run.seq + run.count then
        local head = heads[index]
        if seq > span.seq then head = call('HGET', RUNS, headField(seq)) end
        run = head and unpackHead(head) or runWith(span.queue, seq)
        if not run then return nil end
        run.parts = {}
        runs[#runs + 1] = run
      end
      local count = math.min(stop, run.seq + run.count) - seq
      run.parts[#run.parts + 1] = { skip = seq - run.seq, count = count, span = span }
      seq = seq + count
    end
  end
  return runs
end
`;
