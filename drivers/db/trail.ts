const REMEMBERED = 100_000;

/** Where a job went on, or that it has failed for good. */
export type Successor = { readonly rowId: string } | 'failed';

/**
 * The latest row of each job that this queue object has copied, or reserved as a copy. An adapter of
 * four methods finds a row by its own id alone, so nothing in the table leads from a row to its copy.
 */
export class Trail {
  readonly #successors = new Map<string, Successor>();

  get(jobId: string): Successor | undefined {
    return this.#successors.get(jobId);
  }

  set(jobId: string, successor: Successor): void {
    this.#successors.delete(jobId);
    this.#successors.set(jobId, successor);
    if (this.#successors.size > REMEMBERED)
      this.#successors.delete(this.#successors.keys().next().value as string);
  }
}
