// A chart of the selected stage, or of the whole chain.

export const shared = true;

export function panel(link, tab) {
  return tab.chart("stage_chart");
}
