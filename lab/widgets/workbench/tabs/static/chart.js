// The panel of a tab that is only a chart.

export function panel(link, tab) {
  return tab.chart(tab.name);
}
