/** The bounds of histograms of how long jobs wait and run. Those for web requests end at ten seconds. */
export const BUCKET_SECONDS: readonly number[] = [
  0.005, 0.025, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300, 900, 3600,
];
