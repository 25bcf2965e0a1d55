/// <reference path="./raw.d.ts" />
// The build copies these in as text, so users install no swagger-ui-dist, and a bundle reads no file.
import licence from 'swagger-ui-dist/LICENSE?raw';
import notice from 'swagger-ui-dist/NOTICE?raw';
import css from 'swagger-ui-dist/swagger-ui.css?raw';
import bundle from 'swagger-ui-dist/swagger-ui-bundle.js?raw';
import others from 'swagger-ui-dist/swagger-ui-bundle.js.LICENSE.txt?raw';

export const styles: string = css;
export const script: string = `/*!\n${notice}\n${licence}*/\n${others}\n${bundle}`;
