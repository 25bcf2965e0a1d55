import { existsSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import ts from 'typescript';

export const ROOT = fileURLToPath(new URL('../..', import.meta.url)).replaceAll('\\', '/');

const OPTIONS = {
  strict: true,
  noEmit: true,
  skipLibCheck: true,
  target: ts.ScriptTarget.ES2022,
  lib: ['lib.es2023.d.ts', 'lib.esnext.disposable.d.ts'],
  module: ts.ModuleKind.NodeNext,
  moduleDetection: ts.ModuleDetectionKind.Force,
  types: ['node'],
  typeRoots: [`${ROOT}node_modules/@types`],
};
const parsed = new Map();

/**
 * Compiles modules, given as `{ name: text }`, against the built package, as a user's code is.
 * Gives the errors, and how many types the compiler instantiated.
 */
export function compile(modules) {
  if (!existsSync(`${ROOT}dist/index.d.ts`)) throw new Error('The package is not built. Run: npm run build');
  // They are placed in the package, where its name resolves through its own exports.
  const names = new Map(Object.keys(modules).map((name, index) => [`${ROOT}tests/module-${index}.ts`, name]));
  const host = ts.createCompilerHost(OPTIONS);
  const { getSourceFile } = host;
  host.getSourceFile = (path, language) => {
    if (names.has(path)) return ts.createSourceFile(path, modules[names.get(path)], language);
    if (!parsed.has(path)) parsed.set(path, getSourceFile(path, language));
    return parsed.get(path);
  };
  const program = ts.createProgram([...names.keys()], OPTIONS, host);
  const errors = [...names].flatMap(([path, name]) => {
    const file = program.getSourceFile(path);
    return [...program.getSyntacticDiagnostics(file), ...program.getSemanticDiagnostics(file)].map(
      ({ start, messageText }) => ({
        name,
        line: file.getLineAndCharacterOfPosition(start).line + 1,
        message: ts.flattenDiagnosticMessageText(messageText, '\n'),
      }),
    );
  });
  return { errors, instantiations: program.getInstantiationCount() };
}
