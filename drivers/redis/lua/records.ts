/** Records. The stored text is the version, `at` and the value, with a space between. */
export const RECORDS = String.raw`
local function recordField(kind, key) return kind .. '\0' .. key end
local function recordEntry(kind, at, key) return pack('>sI8c0', kind, at, key) end

-- Gives the version, 0 for no record, and at.
local function unpackRecord(text)
  if not text then return 0 end
  local version, at = string.match(text, '^(%d+) (%d+) ')
  return tonumber(version), tonumber(at)
end
`;

/** Puts and drops: see `RecordWrite`. */
export const RECORD_WRITES = `
-- Gives the field of each record and the at of those that are stored, or nothing if a guard fails.
local function checkRecords(writes)
  local fields, storedAts = {}, {}
  for index = 1, #writes / 5 do fields[index] = recordField(writes[index * 5 - 4], writes[index * 5 - 3]) end
  for index, text in ipairs(readAll(RECORDS, fields)) do
    local version, at = unpackRecord(text)
    if version ~= writes[index * 5 - 2] then return nil end
    if at then storedAts[index] = at end
  end
  return fields, storedAts
end

local function writeRecords(writes, fields, storedAts)
  local left, joined, dropped, put = {}, {}, {}, {}
  for index, field in ipairs(fields) do
    local storedAt, kind, key, _, at, text = storedAts[index], unpack(writes, index * 5 - 4, index * 5)
    if at ~= storedAt then
      if storedAt then left[#left + 1] = recordEntry(kind, storedAt, key) end
      if at then pushPair(joined, '0', recordEntry(kind, at, key)) end
    end
    if text then pushPair(put, field, text) else dropped[#dropped + 1] = field end
  end
  writeAll('ZREM', RECORD_ORDER, left)
  writeAll('ZADD', RECORD_ORDER, joined)
  writeAll('HDEL', RECORDS, dropped)
  writeAll('HSET', RECORDS, put)
end
`;
