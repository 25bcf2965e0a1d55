import { StoreError } from '../../src/errors.js';
import type { Call, Dialect } from '../sql/dialect.js';
import type { Request } from '../sql/request.js';
import type { Run } from '../sql/sessions.js';
import { isConnection } from './client.js';
import { LISTS, NOW, READ_COMMITTED } from './commit-procedure.js';
import { runOn } from './connections.js';
import { storeError } from './errors.js';
import type { Schema } from './schema.js';

/** What a store needs to know of its server. */
export interface Server {
  readonly database: string;
  readonly maxPacketBytes: number;
}

/** Text goes in as hex or base64, which no `sql_mode` or character set can misread. */
export function quote(text: string): string {
  return `X'${Buffer.from(text).toString('hex')}'`;
}

function json(value: unknown): string {
  if (value === undefined) return 'NULL';
  return `CONVERT(FROM_BASE64('${Buffer.from(JSON.stringify(value)).toString('base64')}') USING utf8mb4)`;
}

function argumentsOf(request: Request): string {
  const { stamp, joins = false, caller, sequence = 0, guarded = 0, claim } = request;
  return [
    [stamp, joins, caller ? quote(caller) : 'NULL', sequence, guarded, json(claim?.sources)],
    claim ? [claim.limit, quote(claim.lease), claim.payloadLimit] : ['NULL', 'NULL', 'NULL'],
    LISTS.map((list) => json(request[list])),
  ].join();
}

export function dialectOf(schema: Schema, { database, maxPacketBytes }: Server): Dialect {
  // The user's connection may have another database of the server as its default.
  const inDatabase = (name: string): string => `\`${database.replaceAll('`', '``')}\`.${name}`;
  const callOn =
    (run: Run): Call =>
    async (request) => {
      const text = `CALL ${inDatabase(schema.commit)}(${argumentsOf(request)})`;
      if (text.length < maxPacketBytes - 1) return (await run(text)).rows;
      // The server would only hang up.
      throw new StoreError(
        'STORE_REFUSED',
        `A job takes ${text.length} bytes to send, and MySQL's max_allowed_packet is ${maxPacketBytes}. Raise that, or store less in the job.`,
      );
    };
  return {
    name: 'MySQL',
    connectionName: 'a mysql2 connection',
    tables: {
      jobs: inDatabase(schema.jobs),
      records: inDatabase(schema.records),
      callers: inDatabase(schema.callers),
    },
    now: NOW,
    begin: [READ_COMMITTED, 'START TRANSACTION'],
    // Base64 adds a third.
    maxRequestBytes: maxPacketBytes * 0.7,
    storeError,
    quote,
    runOn: (connection) => (isConnection(connection) ? runOn(connection) : undefined),
    callOn,
    callWithin: callOn,
  };
}
