// Lines of page text. Control characters carry what the page itself must not be able to forge.

const [REF, REF_END, FRAME, VIEWPORT, STRUCK, STRUCK_END] = ["\x01", "\x02", "\x03", "\x04", "\x05", "\x06"];

class Lines {
  done = [];
  open = "";
  prefix = "";
  verbatim = false;

  add(text) {
    this.open += text;
  }

  // Sets a control apart from the word before it.
  addApart(text) {
    this.open += /[^\s([]/.test(this.open.slice(-1)) ? ` ${text}` : text;
  }

  // Adds to the open line, or to the one just ended if none is open.
  addToLast(text) {
    const isText = typeof this.done.at(-1) === "string" && !/[\x03\x04]/.test(this.done.at(-1));
    if (isText && !this.open.trim()) this.done.push(this.done.pop() + text);
    else this.add(text);
  }

  addLines(lines) {
    for (const line of lines) this.end().push(line);
  }

  end() {
    if (!this.open) return this.done;
    let line = this.verbatim ? this.open.trimEnd() : squeeze(this.open);
    if (line.includes(STRUCK)) line = line.replace(/\x06(\s*)\x05/g, "$1").replace(/[\x05\x06]/g, "~~");
    if (line) {
      this.done.push(this.prefix + line);
      this.prefix = "";
    }
    this.open = "";
    this.verbatim = false;
    return this.done;
  }
}
