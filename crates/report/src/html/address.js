/* exported recall, remember */

// What the reader has chosen is kept after the `#`, so that it can be sent on and survives a reload.

/** @param {string} key */
function recall(key) {
  return new URLSearchParams(location.hash.slice(1)).get(key) ?? "";
}

/**
 * An empty value is left out. The history does not grow.
 * @param {Record<string, string>} values
 */
function remember(values) {
  const all = new URLSearchParams(location.hash.slice(1));
  for (const [key, value] of Object.entries(values)) {
    if (value) all.set(key, value);
    else all.delete(key);
  }
  try {
    history.replaceState(null, "", `#${all}`);
  } catch {
    // A sandboxed frame refuses this, and so does Safari when a slider is dragged. The page works without it.
  }
}
