// Downloads that a link or a script asks for. They start no navigation, so nothing else would wait for them.

let downloadAsked = false;

function noteDownload() {
  if (window.frameElement) window.frameElement.ownerDocument.defaultView.__cachewatch?.call("noteDownload", []);
  else downloadAsked = true;
}

function takeDownloadAsked() {
  const wasAsked = downloadAsked;
  downloadAsked = false;
  return wasAsked;
}

// A PDF that a script makes has to be saved before its address is revoked or its page is left.
{
  const { createObjectURL, revokeObjectURL } = URL;
  const pdfs = new Set();
  URL.createObjectURL = (object) => {
    const url = createObjectURL(object);
    if (object.type === "application/pdf") pdfs.add(url);
    return url;
  };
  URL.revokeObjectURL = (url) => void (pdfs.has(url) || revokeObjectURL(url));
  window.navigation?.addEventListener("navigate", (event) => {
    const href = event.destination.url.split("#")[0];
    if (event.downloadRequest !== null) return noteDownload();
    if (!pdfs.has(href)) return;
    event.preventDefault();
    noteDownload();
    setTimeout(() => Object.assign(document.createElement("a"), { href, download: "" }).click());
  });
}
