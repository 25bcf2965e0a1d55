// Prints the type errors of the files that tsconfig.json lists. `npm run typecheck` covers what they import.
import { fileURLToPath } from 'node:url';
import ts from 'typescript';

const path = fileURLToPath(new URL('tsconfig.json', import.meta.url));
const { fileNames, options, errors } = ts.getParsedCommandLineOfConfigFile(path, {}, ts.sys);
const program = ts.createProgram(fileNames, options);
const found = fileNames
  .map((name) => program.getSourceFile(name))
  .flatMap((file) => [...program.getSyntacticDiagnostics(file), ...program.getSemanticDiagnostics(file)]);
process.stdout.write(ts.formatDiagnostics([...errors, ...found], ts.createCompilerHost(options)));
