import type { WithResult } from 'jobmap';

export interface Order {
  number: number;
  email: string;
  card: string;
  lines: { item: string; cents: number; quantity: number }[];
  placedAt: Date;
}

/** Every job of the shop. The compiler checks each add and each handler against this. */
export interface ShopJobs {
  'charge-order': WithResult<Order, { receipt: string; cents: number }>;
  'send-email': { to: string; subject: string };
}
