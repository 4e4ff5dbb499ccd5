// Draws what charts.py describes, with Chart.js.

const dollars = (amount, digits) =>
  new Intl.NumberFormat("en-US", {
    style: "currency",
    currency: "USD",
    ...(Math.abs(amount) < 1 ? { maximumSignificantDigits: 3 } : digits),
  }).format(amount);

// For each unit, how it is written on an axis and in a tooltip.
const FORMATS = {
  usd: [(v) => dollars(v, { notation: "compact", maximumSignificantDigits: 3 }), (v) => dollars(v)],
  count: [(v) => v.toLocaleString("en-US", { notation: "compact" }), (v) => v.toLocaleString("en-US")],
  share: [(v) => `${+(v * 100).toFixed(2)}%`, (v) => `${(v * 100).toFixed(1)}%`],
};

// A canvas cannot use the style sheet's variables, so an element works each one out.
function colourOf(value, className = "") {
  const probe = document.body.appendChild(Object.assign(document.createElement("i"), { className }));
  probe.style.color = value;
  const colour = getComputedStyle(probe).color;
  probe.remove();
  return colour;
}

function datasetOf({ name, colour: className, shape, values }, position) {
  const colour = colourOf("var(--colour)", className);
  const isAlone = ({ dataIndex: at }) => (values[at - 1] ?? values[at + 1] ?? null) === null;
  const line = { type: "line", stack: `line ${position}`, borderWidth: 0, pointRadius: 0, pointHoverRadius: 0 };
  const shapes = {
    bar: { type: "bar", stack: "bars", order: 1, maxBarThickness: 36, categoryPercentage: 0.9, barPercentage: 0.88 },
    line: { ...line, borderWidth: 2, pointRadius: (point) => (isAlone(point) ? 3 : 0), pointHoverRadius: 4 },
    dashed: { ...line, borderWidth: 1.5, borderDash: [5, 4] },
    floor: line,
    band: { ...line, order: 1, fill: "-1", backgroundColor: colour.replace("rgb(", "rgba(").replace(")", ", 0.16)") },
  };
  return { label: name, data: values, borderColor: colour, backgroundColor: colour, ...shapes[shape] };
}

function draw(canvas) {
  const chart = JSON.parse(canvas.dataset.chart);
  const [onAxis, inTooltip] = FORMATS[chart.unit];
  const isStacked = chart.series.some(({ shape }) => shape === "bar");
  const ticks = { color: colourOf("var(--quiet)"), font: { size: 11 } };
  Chart.getChart(canvas)?.destroy();
  new Chart(canvas, {
    data: { labels: chart.labels, datasets: chart.series.map(datasetOf) },
    options: {
      animation: false,
      maintainAspectRatio: false,
      interaction: { mode: "index", intersect: false },
      scales: {
        x: {
          stacked: isStacked,
          grid: { display: false },
          border: { color: colourOf("var(--edge)") },
          ticks: { ...ticks, maxRotation: 0, autoSkipPadding: 24, maxTicksLimit: 8 },
        },
        y: {
          stacked: isStacked,
          beginAtZero: true,
          min: chart.range?.[0],
          max: chart.range?.[1],
          grid: { color: colourOf("var(--line)"), drawTicks: false },
          border: { display: false },
          ticks: {
            ...ticks,
            padding: 8,
            maxTicksLimit: 6,
            includeBounds: false,
            callback: onAxis,
            precision: chart.unit === "count" ? 0 : undefined,
          },
        },
      },
      plugins: {
        legend: { display: false },
        tooltip: {
          padding: 10,
          boxPadding: 4,
          filter: ({ raw }) => raw !== null,
          callbacks: {
            title: ([item]) => item && chart.titles[item.dataIndex],
            label: ({ dataset, raw }) => `${dataset.label}: ${inTooltip(raw)}`,
          },
        },
      },
    },
  });
}

async function drawCharts() {
  await document.fonts.load("11px Inter");
  Chart.defaults.font.family = getComputedStyle(document.body).fontFamily;
  document.querySelectorAll("canvas[data-chart]").forEach(draw);
}
