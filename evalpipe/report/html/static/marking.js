// The words in which two outputs differ.

const MOST_WORD_PAIRS = 1e6;
const LEAST_ALIKE = 0.4;

/** Each text as [piece, differs]. Texts that have little in common are left unmarked, as all of them would be. */
function marked(one, other) {
  const [a, b] = [one, other].map((text) => text.match(/[\p{L}\p{M}\p{N}]+ ?|[^]/gu) ?? []);
  const unmarked = [[[one, false]], [[other, false]]];
  if (a.length * b.length > MOST_WORD_PAIRS) return unmarked;
  // shared[i][j] is the length of the longest common subsequence of a[i:] and b[j:].
  const shared = Array.from({ length: a.length + 1 }, () => new Uint16Array(b.length + 1));
  for (let i = a.length - 1; i >= 0; i--) {
    for (let j = b.length - 1; j >= 0; j--) {
      shared[i][j] = a[i] === b[j] ? shared[i + 1][j + 1] + 1 : Math.max(shared[i + 1][j], shared[i][j + 1]);
    }
  }
  if (2 * shared[0][0] < LEAST_ALIKE * (a.length + b.length)) return unmarked;
  const sides = [[], []];
  const add = (side, word, differs) => {
    const last = sides[side].at(-1);
    if (last?.[1] === differs) last[0] += word;
    else sides[side].push([word, differs]);
  };
  for (let i = 0, j = 0; i < a.length || j < b.length; ) {
    if (a[i] === b[j]) {
      add(0, a[i++], false);
      add(1, b[j++], false);
    } else if (j === b.length || (i < a.length && shared[i + 1][j] >= shared[i][j + 1])) add(0, a[i++], true);
    else add(1, b[j++], true);
  }
  return sides;
}
