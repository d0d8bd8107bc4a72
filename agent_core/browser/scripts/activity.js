// Knows whether the page is still working on the last action, so that a quiet page costs no wait.

const BUDGET_MS = 3000; // for requests that an action set off
const DIRECT_MS = 100; // a timer set this soon after an action is taken for its consequence
const SHORT_TIMER_MS = 600;
const DEBOUNCE_MS = 1000; // a search box may wait this long for the next key
const QUIET_MS = 40; // without a change, before the page counts as finished
const ANIMATED_MS = 400; // a page that never stops changing gets this long
const ASSETS_MS = 1500; // for images, fonts and frames once the document is parsed

// Taken before the page's own scripts can give these names another meaning.
const { Element, Event, getComputedStyle, Map, Node, performance, Promise, Proxy, Reflect, Set, WeakRef } = window;
// In a sandboxed document no timer ever fires.
const scriptless = () => matchMedia("(scripting: none)").matches;

const now = performance.now.bind(performance);
const later = setTimeout.bind(window);
const nextFrame = requestAnimationFrame.bind(window);
const sleep = (ms) => new Promise((done) => later(done, ms));
// Frames that are off screen never paint, hence the timer.
const painted = () => scriptless() || Promise.race([new Promise((done) => nextFrame(() => later(done))), sleep(100)]);

const PRESSES = ["click", "dblclick", "mousedown", "mouseup", "pointerdown"];
const pending = new Set();
const listening = new WeakSet(); // elements with a click handler
const wheeled = new WeakSet();
let began = Infinity; // the last action, or the end of parsing
let worked = -Infinity;
let changed = -Infinity;
let acting = false;
let longestTimer = SHORT_TIMER_MS;
let firing = null; // the timer whose callback is running
const changes = new MutationObserver(() => (changed = now()));

function watch() {
  began = worked = now();
  changes.observe(document, { subtree: true, childList: true, characterData: true, attributes: true });
}

function beginAction() {
  pending.clear(); // older work, such as a long poll, is not this action's
  longestTimer = SHORT_TIMER_MS;
  acting = true;
  watch();
}

const awaitsResponse = () => [...pending].some((token) => typeof token !== "number");

function track(token = {}) {
  if (now() - began < BUDGET_MS) pending.add(token);
  return () => pending.delete(token) && (worked = changed = now());
}

function intercept(owner, name, apply) {
  owner[name] = new Proxy(owner[name], { apply });
}

intercept(window, "fetch", (fetch, self, args) => Reflect.apply(fetch, self, args).finally(track()));
intercept(XMLHttpRequest.prototype, "send", (send, request, args) => {
  request.addEventListener("loadend", track());
  return Reflect.apply(send, request, args);
});
intercept(window, "setTimeout", (set, self, [callback, delay, ...rest]) => {
  if (typeof callback !== "function") return set(callback, delay, ...rest);
  // A timer set by a timer is polling, unless a debounce is starting over because more keys came meanwhile.
  const caused = firing ? firing.awaited && firing.setAt < began : now() - began < DIRECT_MS;
  const consequence = caused && !(delay > longestTimer);
  const setAt = now();
  const id = set(() => {
    firing = { setAt, awaited: pending.delete(id) };
    if (firing.awaited) worked = now();
    try {
      callback.apply(window, rest);
    } finally {
      firing = null;
    }
  }, delay);
  if (consequence) pending.add(id);
  return id;
});
intercept(window, "clearTimeout", (clear, self, [id]) => {
  pending.delete(id);
  return clear(id);
});
intercept(EventTarget.prototype, "addEventListener", (add, target, args) => {
  if (target instanceof Element && PRESSES.includes(args[0])) listening.add(target);
  if (target instanceof Element && args[0] === "wheel") wheeled.add(target);
  return Reflect.apply(add, target, args);
});

addEventListener("DOMContentLoaded", watch);
// An action is many events. The first begins it, and the later ones must not forget what that one set off.
for (const type of ["keydown", "keyup", "input", "pointerdown", "pointerup", "drop"]) {
  addEventListener(type, (event) => {
    if (!event.isTrusted) return;
    if (acting) watch();
    else beginAction();
    if (event.inputType) longestTimer = DEBOUNCE_MS;
  }, true);
}
// A frame in another process can announce its navigation only from within.
if (window !== top) window.navigation?.addEventListener("navigate", (e) => e.destination.sameDocument || track());

function busy() {
  const time = now();
  if (document.readyState === "loading") return true;
  if (document.readyState !== "complete" && time - began < ASSETS_MS) return true;
  if (time - began > BUDGET_MS) return false;
  return pending.size > 0 || (time - changed < QUIET_MS && time - worked < ANIMATED_MS);
}

async function settle(limitMs) {
  const end = now() + limitMs;
  await sleep(0); // handlers and form submissions are queued as tasks
  while (busy() && now() < end) await sleep(10);
  changes.disconnect();
  acting = false;
}
