// The words in which two outputs differ.

const MOST_WORD_PAIRS = 1e6;
const LEAST_ALIKE = 0.4;

/** Marks the words that differ between two rendered outputs, and leaves their formatting as it is. */
function markDifferences(one, other) {
  const sides = [one, other].map((side) =>
    [...side.querySelectorAll(".output > .call, .output > .answer")].flatMap(textNodes).map((node) => ({
      node,
      words: node.data.match(/[\p{L}\p{M}\p{N}]+ ?|[^]/gu) ?? [],
    })),
  );
  differing(...sides.map((texts) => texts.flatMap(({ words }) => words)))?.forEach((differs, place) => {
    let at = 0;
    for (const { node, words } of sides[place]) {
      const runs = [];
      for (const word of words) {
        const isMarked = differs[at++];
        if (runs.at(-1)?.isMarked === isMarked) runs.at(-1).text += word;
        else runs.push({ text: word, isMarked });
      }
      node.replaceWith(...runs.map(({ text, isMarked }) => (isMarked && text.trim() ? element("mark", "", text) : text)));
    }
  });
}

function textNodes(node) {
  if (node.nodeType === Node.TEXT_NODE) return [node];
  return node.matches(".source, summary") ? [] : [...node.childNodes].flatMap(textNodes);
}

/** For each word of each text, whether it differs. It is null for texts with so little in common that all would. */
function differing(a, b) {
  if (a.length * b.length > MOST_WORD_PAIRS || !a.length || !b.length) return null;
  // shared[i][j] is the length of the longest common subsequence of a[i:] and b[j:].
  const shared = Array.from({ length: a.length + 1 }, () => new Uint16Array(b.length + 1));
  for (let i = a.length - 1; i >= 0; i--) {
    for (let j = b.length - 1; j >= 0; j--) {
      shared[i][j] = a[i] === b[j] ? shared[i + 1][j + 1] + 1 : Math.max(shared[i + 1][j], shared[i][j + 1]);
    }
  }
  if (2 * shared[0][0] < LEAST_ALIKE * (a.length + b.length)) return null;
  const [inA, inB] = [a, b].map((words) => words.map(() => true));
  for (let i = 0, j = 0; i < a.length && j < b.length; ) {
    if (a[i] === b[j]) inA[i++] = inB[j++] = false;
    else if (shared[i + 1][j] >= shared[i][j + 1]) i++;
    else j++;
  }
  return [inA, inB];
}
