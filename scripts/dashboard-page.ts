import { readFileSync } from 'node:fs';
import { gzipSync } from 'node:zlib';
import { build } from 'esbuild';

/** The name under which the server imports the page. */
export const PAGE_MODULE = 'jobmap-dashboard-page';

/** Bundles the dashboard's page into the source of a module. It is packed, so that no later step reads it as code. */
export async function pageModule(): Promise<string> {
  const licences = ['preact', 'uplot'].map(
    (name) =>
      `Includes ${name}.\n${readFileSync(`node_modules/${name}/LICENSE`, 'utf8').replaceAll('\r', '')}`,
  );
  const { outputFiles } = await build({
    entryPoints: ['src/dashboard/page/main.tsx'],
    banner: { js: `/*!\n${licences.join('\n')}*/` },
    bundle: true,
    minify: true,
    target: 'es2022',
    // The package says that it has no side effects, which would drop the style sheets.
    ignoreAnnotations: true,
    outdir: 'page',
    write: false,
  });
  const text = (extension: string): string => {
    const file = outputFiles.find(({ path }) => path.endsWith(extension));
    return `gunzipSync(Buffer.from('${gzipSync(file?.text ?? '').toString('base64')}', 'base64')).toString()`;
  };
  return `import { gunzipSync } from 'node:zlib';
export const script = ${text('.js')};
export const styles = ${text('.css')};`;
}
