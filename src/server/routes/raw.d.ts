/** A file as text. The build and the test runner both know the suffix. */
declare module '*?raw' {
  const text: string;
  export default text;
}
