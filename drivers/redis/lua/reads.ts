/** The jobs of a selection as a reply. */
const READ_SELECTION = `
local function readSelection(selection)
  local texts = textsOf(selection)
  for index, part in pairs(selection.parts) do
    local piece = slice(unpackHead(texts[index], texts[index + 1]), part.skip, part.count)
    texts[index], texts[index + 1] = packHead(piece), piece.bodies
  end
  return replyWith(texts, request.payloadLimit)
end
`;

export const GET_JOBS = `
local spans, texts = {}, {}
for _, locator in ipairs(readAll(IDS, request.ids)) do
  if locator then
    local seq, queue = struct.unpack(LOCATOR, locator)
    spans[#spans + 1] = { queue = queue, seq = seq, count = 1 }
  end
end
table.sort(spans, function(a, b) return a.seq < b.seq end)
local runs = runsOfSpans(spans) or damaged()
loadBodies(runs)
for _, run in ipairs(runs) do
  if run.parts then
    for _, part in ipairs(run.parts) do
      local piece = slice(run, part.skip, part.count)
      pushPair(texts, packHead(piece), piece.bodies)
    end
  else
    pushPair(texts, run.head, run.bodies)
  end
end
return replyWith(texts, request.payloadLimit)
`;

/** Runs come in the order of the scan, and the jobs within each by rising `seq`. */
export const SCAN_JOBS = `${READ_SELECTION}
local queue, line, after, descending = request.queue, request.status or ANY, request.after, request.descending
local from, to, wanted = lineStart(queue, line), lineEnd(queue, line), request.limit
if descending then from, to = to, from end

-- The run that starts before the cursor may have jobs on both sides of it.
local selection = newSelection()
if after then
  local hold, place, seq = after.hold, after.place, descending and after.seq or after.seq + 1
  if line == ANY then hold, place = '', 0 end
  from = '(' .. positionOf(queue, line, hold, place, seq)
  local entry = entryBefore(queue, line, hold, place, seq)
  if entry then
    local _, firstSeq, count = unpackEntry(entry)
    local before = countBefore(entry, line, place, seq)
    local taken = math.min(wanted, descending and before or count - before)
    if taken > 0 then
      pick(selection, firstSeq, count, descending and before - taken or before, taken)
      from, wanted = '(' .. entry, wanted - taken
    end
  end
end
return readSelection(selectBetween(selection, from, to, wanted, descending))
`;

/** `lines` has each hold and then its limit. */
export const FIRST_BLOCKED = `${READ_SELECTION}
local prefix, lines, selection = pack('sB', request.queue, BLOCKED), request.lines, newSelection()
for index = 1, #lines, 2 do
  local hold = lines[index]
  selectBetween(selection, '[' .. prefix .. hold .. '\\0', '(' .. prefix .. hold .. '\\1', lines[index + 1])
end
return readSelection(selection)
`;

/** Gives the count of each status in order, and then of the due and the grouped jobs. */
export const COUNT_JOBS = `
local queue, counts = request.queue, {}
for status = 0, GROUPED do counts[status + 1] = countField(status, queue) end
for index, count in ipairs(readAll(COUNTS, counts)) do counts[index] = tonumber(count) or 0 end

local function jobsBetween(from, to)
  local jobs = 0
  repeat
    local entries = call('ZRANGEBYLEX', LINES, from, to, 'LIMIT', '0', CHUNK)
    for index = 1, #entries do jobs = jobs + string.byte(entries[index], -1) end
    from = entries[CHUNK] and '(' .. entries[CHUNK]
  until not from
  return jobs
end

-- Adds up the side of the present that has fewer runs. While workers run, nearly none are due.
local start, present, stop = lineStart(queue, DELAYED), timeBound(queue, DELAYED, clock() + 1), lineEnd(queue, DELAYED)
if call('ZLEXCOUNT', LINES, start, present) <= call('ZLEXCOUNT', LINES, present, stop) then
  counts[ANY + 1] = jobsBetween(start, present)
else
  counts[ANY + 1] = counts[DELAYED + 1] - jobsBetween(present, stop)
end
return counts
`;

export const LIST_KINDS = String.raw`
local kinds, from = {}, '-'
while true do
  local entry = call('ZRANGEBYLEX', RECORD_ORDER, from, '+', 'LIMIT', '0', '1')[1]
  if not entry then return kinds end
  local kind = struct.unpack('s', entry)
  kinds[#kinds + 1], from = kind, '[' .. kind .. '\1'
end
`;

export const GET_RECORDS = `
local fields = {}
for index, key in ipairs(request.keys) do fields[index] = recordField(request.kind, key) end
return { request.keys, readAll(RECORDS, fields) }
`;

export const SCAN_RECORDS = String.raw`
local kind, after = request.kind, request.after
local from = after and '(' .. recordEntry(kind, after.at, after.key) or '[' .. kind .. '\0'
local keyStart = #recordEntry(kind, 0, '') + 1
local keys, fields = {}, {}
for index, entry in ipairs(call('ZRANGEBYLEX', RECORD_ORDER, from, '(' .. kind .. '\1', 'LIMIT', '0', request.limit)) do
  keys[index] = sub(entry, keyStart)
  fields[index] = recordField(kind, keys[index])
end
return { keys, readAll(RECORDS, fields) }
`;
