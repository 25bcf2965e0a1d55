import { ALLOW_WHEN_FULL } from './commit.js';

export const TRIM_JOBS = `
local queue, status = request.queue, request.status
local stored = tonumber(call('HGET', COUNTS, countField(status, queue))) or 0
local wanted = math.min(request.limit, stored - request.keep)
local trimmed = 0
-- Its first write is a removal, so it runs when Redis is full.
rewrite(runsBetween(lineStart(queue, status), timeBound(queue, status, request.before), wanted), function(run)
  trimmed = trimmed + run.count
  return false
end)
saveCounts()
return trimmed
`;

/**
 * Tries every key and command that the scripts use, and changes nothing. A missing permission or a key
 * of the wrong type would otherwise stop a commit halfway.
 */
export const PROBE = `
checkFormat(call('HGET', META, 'format'))
clock()
${ALLOW_WHEN_FULL}
for _, hash in ipairs({ META, IDS, RUNS, COUNTS, RECORDS }) do
  call('HSET', hash, '', '0')
  call('HDEL', hash, '')
end
call('HINCRBY', COUNTS, '', '0')
call('HDEL', COUNTS, '')
local inbox = call('LRANGE', INBOX, '0', '0')
if #inbox == 0 then
  call('RPUSH', INBOX, '')
  call('DEL', INBOX)
end
call('HMGET', META, '')
call('HSTRLEN', META, '')
call('HRANDFIELD', META)
for _, set in ipairs({ LINES, RECORD_ORDER }) do
  call('ZADD', set, 'XX', '0', '')
  call('ZREM', set, '')
end
for _, command in ipairs({ 'ZRANGEBYLEX', 'ZREVRANGEBYLEX', 'ZLEXCOUNT' }) do call(command, LINES, '(', '(') end
`;
