/** Reads the body of a request, or gives nothing as soon as it is known to be over the limit. */
export async function readText(request: Request, maxBytes: number): Promise<string | undefined> {
  const { headers } = request;
  const length = headers.get('content-length');
  // HTTP itself ends a body at its declared length, and this is several times quicker than a stream.
  if (length !== null && !headers.has('transfer-encoding'))
    return Number(length) <= maxBytes ? request.text() : undefined;
  const reader = request.body?.getReader();
  const decoder = new TextDecoder();
  let [text, bytes] = ['', 0];
  for (let chunk = await reader?.read(); chunk && !chunk.done; chunk = await reader?.read()) {
    bytes += chunk.value.length;
    if (bytes > maxBytes) return undefined;
    text += decoder.decode(chunk.value, { stream: true });
  }
  return text + decoder.decode();
}
