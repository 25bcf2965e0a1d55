import { z } from 'zod';
import { count, type Fields } from '../ojs/shapes.js';

/** The protocol pages some lists by number, and others by offset. Each list takes both. */
export const paging = z.object({
  page: count(1, 1e9, 1),
  per_page: count(1, 1000, 100),
  limit: z.coerce.number().int().min(1).max(1000).optional(),
  offset: z.coerce.number().int().min(0).optional(),
});

export type Paging = z.output<typeof paging>;

export function rangeOf({ page, per_page, limit = per_page, offset }: Paging): {
  limit: number;
  offset: number;
} {
  return { limit, offset: offset ?? (page - 1) * limit };
}

export function pagination(query: Paging, total: number): Fields {
  const { limit, offset } = rangeOf(query);
  const page = Math.floor(offset / limit) + 1;
  return { total, page, per_page: limit, limit, offset, has_more: offset + limit < total };
}

export function pageOf<Item>(all: readonly Item[], query: Paging): { items: Item[]; pagination: Fields } {
  const { limit, offset } = rangeOf(query);
  return { items: all.slice(offset, offset + limit), pagination: pagination(query, all.length) };
}
