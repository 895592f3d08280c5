// The chart of surprise by position.

export function panel(link, tab) {
  return tab.chart("surprise_chart", { byPosition: true });
}
