/** The bundled page as text. `scripts/dashboard-page.ts` makes it for the build and the test runner. */
declare module 'jobmap-dashboard-page' {
  export const script: string;
  export const styles: string;
}
