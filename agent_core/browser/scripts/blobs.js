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
    if (!pdfs.has(href) || event.downloadRequest !== null) return;
    event.preventDefault();
    setTimeout(() => Object.assign(document.createElement("a"), { href, download: "" }).click());
  });
}
