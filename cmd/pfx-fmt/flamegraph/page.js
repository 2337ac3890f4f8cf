// The controls around the chart. The address holds the whole view: a control changes the address,
// and update() shows what it says. Text from the recording is only ever read and set as text.
"use strict";

const FUNCTIONS_LISTED = 100;
const SWITCHES = ["regex", "anycase", "old"]; // check boxes, which have the same names in the address

const byId = (id) => document.getElementById(id);
const profile = readProfile(document.querySelector("profile"));
const { frames } = profile;
let chart;
let view = {}; // what the address says: see readView()
let functionWeights; // of the stacks in view, for each sum

function create(tag, ...children) {
	const element = document.createElementNS("http://www.w3.org/1999/xhtml", tag);
	element.append(...children);
	return element;
}

// Figures

const percent = (part, whole) => `${(whole ? (100 * part) / whole : 0).toFixed(2)}%`;
const share = (weight) => percent(weight, view.event.tree.total(0, view.sum));

function shortAmount(weight) {
	const { isTime } = view.event;
	const units = isTime ? ["ns", "µs", "ms", "s"] : ["", "k", "M", "G", "T", "P", "E"];
	if (weight < (isTime ? 1000 : 100000)) return weight ? weight + units[0] : "0";
	for (; weight >= 999.5 && units.length > 1; units.shift()) weight /= 1000;
	return weight.toFixed(weight < 9.995 ? 2 : weight < 99.95 ? 1 : 0) + units[0];
}

const amount = (weight) => shortAmount(weight) + (view.event.isTime ? "" : ` ${view.event.unit}`);
const sign = (change) => (change > 0 ? "+" : change < 0 ? "−" : "");
const signed = (change) => sign(change) + shortAmount(Math.abs(change));

// `weightOf` gives the weight for WEIGHT or BASELINE.
function describeWeight(what, weightOf) {
	const now = weightOf(WEIGHT);
	if (!profile.hasBaseline) return `${what} ${share(now)} (${amount(now)})`;
	const then = weightOf(BASELINE);
	const ratio = then ? sign(now - then) + percent(Math.abs(now - then), then) : "new";
	const change = now === then ? "unchanged" : `${signed(now - then)}, ${ratio}`;
	return `${what} ${amount(now)}, was ${shortAmount(then)} (${change})`;
}

// The address

const address = () => new URLSearchParams(location.hash.slice(1));

// A false value removes its key. Each change is a step for Back, unless it `amends` the last one.
function go(changes, amends = false) {
	const keys = address();
	for (const [key, value] of Object.entries(changes)) {
		if (value) keys.set(key, value === true ? 1 : value);
		else keys.delete(key);
	}
	if (`${keys}` === `${address()}`) return;
	location[amends ? "replace" : "assign"](`#${keys}`);
	update();
}

function readMatcher(keys) {
	const text = keys.get("search");
	if (!text) return null;
	const source = keys.has("regex") ? text : text.replace(/[^\w\s]/g, "\\$&");
	try {
		const expression = new RegExp(source, keys.has("anycase") ? "i" : "");
		// What a label shows is found too, though the whole name has arguments in the middle of it.
		return ({ name, qualifiedName }) => expression.test(name) || expression.test(qualifiedName);
	} catch (error) {
		return Object.assign(() => false, { error });
	}
}

// The root stands for no frame, so it is never marked.
const markFrames = (test) => Uint8Array.from(frames, (frame, id) => id > 0 && test(frame));

function readView(keys) {
	const event = profile.events.find(({ name }) => name === keys.get("event")) ?? profile.events[0];
	const chosen = frames.find((frame) => frame.isCode && frame.name === keys.get("function"));
	const isChosen = (frame) => frame.functionId === chosen?.functionId;
	const relation = chosen && ["callers", "callees"].find((word) => word === keys.get("show"));
	let tree = event.tree;
	if (relation && relation === view.relation && chosen === view.chosen && event === view.event) tree = view.tree;
	else if (relation) tree = tree.merged(frames, markFrames(isChosen), (relation === "callers") !== profile.isReversed);

	const sum = profile.hasBaseline && keys.has("old") ? BASELINE : WEIGHT;
	const zoom = Number(keys.get("zoom"));
	const matches = readMatcher(keys);
	const found = markFrames((frame) => matches?.(frame));
	return {
		hash: location.hash,
		event,
		chosen, // a frame of the function that was picked
		relation, // if this is set, the tree has the callers or the callees of that function
		tree,
		sum, // that gives the widths
		top: tree.total(zoom, sum) > 0 ? zoom : 0,
		order: keys.get("sort") === "total" ? "total" : "self",
		matches,
		found,
		marks: chosen && !relation ? markFrames(isChosen) : found,
	};
}

// Showing the view

function update() {
	if (view.hash === location.hash) return;
	const keys = address();
	const last = view;
	view = readView(keys);
	const { event, tree, top, sum, relation, chosen } = view;

	if (byId("search").value !== (keys.get("search") ?? "")) byId("search").value = keys.get("search") ?? "";
	for (const id of SWITCHES) byId(id).checked = keys.has(id);
	byId("event").selectedIndex = profile.events.indexOf(event);
	byId("reset").disabled = !top && !chosen && !view.matches;
	const scope = [
		`${share(tree.total(top, sum))} (${amount(tree.total(top, sum))})`,
		!relation && !top && "all stacks",
		relation && `${relation} of ${fitLabel(chosen, 60)}`,
		top && `zoomed to ${fitLabel(frames[tree.frame[top]], 60)}`,
	];
	byId("scope").textContent = scope.filter(Boolean).join(" · ");
	showMatches();
	if (tree !== last.tree || top !== last.top) {
		chart.cursor = top || null;
		functionWeights = tree.before.map((_, each) => event.tree.functionWeights(profile, relation ? 0 : top, each));
	} else if (chosen !== last.chosen) {
		chart.cursor = null;
	}
	showFunctions();
	showSelection();
	chart.show(tree, top, sum, view.marks);
}

function showMatches() {
	const { matches, found, tree, top, sum } = view;
	const shareIn = (within, node) => percent(within.markedWeight(found, node, sum), within.total(node, sum));
	let text = "";
	if (matches?.error) {
		text = matches.error.message;
	} else if (matches) {
		const shares = profile.events.map((event) => `${shareIn(event.tree, 0)} of ${event.name}`);
		if (top || view.relation) shares.push(`${shareIn(tree, top)} of this view`);
		if (profile.hasBaseline) shares.push(describeWeight("total", (each) => tree.markedWeight(found, top, each)));
		text = found.includes(1) ? `Matches ${shares.join(", ")}` : "No match";
	}
	byId("matched").textContent = text;
}

// Functions whose labels are alike, as a template's instances are, get the words that they do not share.
function distinctLabels(functions, columns) {
	const labels = functions.map((frame) => fitLabel(frame, columns));
	const words = functions.map(({ name }) => new Set(name.match(/\w+|[*&]+/g)));
	return functions.map((frame, index) => {
		const alike = words.filter((_, other) => labels[other] === labels[index]);
		const own = [...words[index]].filter((word) => !alike.every((others) => others.has(word)));
		let note = own.length ? ` · ${own.join(" ")}` : "";
		if (note.length > columns / 2) note = `${note.slice(0, columns / 2 - 1)}…`;
		return fitLabel(frame, columns - note.length) + note;
	});
}

function showFunctions() {
	const { order, chosen, matches, found } = view;
	const [now, then] = functionWeights;
	const value = (column, id) => now[column][id] - (then?.[column][id] ?? 0);
	const isListed = (id) => frames[id].isCode && (now.total[id] || then?.total[id]) && (!matches || found[id]);
	const larger = (column, a, b) => Math.abs(value(column, b)) - Math.abs(value(column, a));
	const ids = [...frames.keys()].filter(isListed).sort((a, b) => larger(order, a, b) || larger("total", a, b));
	const focusedId = document.activeElement?.dataset?.id;
	const columns = Math.max(8, Math.floor(byId("functions-heading").clientWidth / 7.25) - 2);

	const listed = ids.slice(0, FUNCTIONS_LISTED);
	const labels = distinctLabels(listed.map((id) => frames[id]), columns);
	const rows = listed.map((id, index) => {
		const cell = (column) => create("td", (then ? signed : share)(value(column, id)));
		const button = create("button", labels[index]);
		const row = create("tr", cell("self"), cell("total"), create("td", button));
		const isChosen = id === chosen?.functionId;
		button.dataset.id = id;
		button.tabIndex = id === ids[0] ? 0 : -1; // the arrows reach the others
		row.classList.toggle("chosen", isChosen);
		row.onclick = () => choose(isChosen ? null : frames[id], view.relation);
		row.onmouseenter = button.onfocus = () => showFunction(frames[id]);
		return row;
	});
	byId("functions").replaceChildren(...rows);
	byId("functions").querySelector(`[data-id="${focusedId}"]`)?.focus();
	const what = matches ? "Matches" : then ? "Changes" : "Functions";
	byId("functions-heading").textContent = view.top && !view.relation ? `${what} in the zoom` : what;
	for (const column of ["self", "total"]) byId(`by-${column}`).setAttribute("aria-pressed", column === order);
}

function showDetails(name, ...figures) {
	byId("name").textContent = name;
	byId("copy").textContent = "Copy name";
	byId("figures").textContent = figures.filter(Boolean).join(" · ");
}

function showFunction(frame) {
	const figure = (column) => describeWeight(column, (sum) => functionWeights[sum][column][frame.functionId]);
	const kinds = frames.filter((other) => other.functionId === frame.functionId).map(({ kind }) => kind);
	showDetails(frame.name, kinds.join(" and "), figure("total"), figure("self"));
}

function showNode(node) {
	const { tree, top, sum, relation } = view;
	const frame = frames[tree.frame[node]];
	const hasSelf = frame.isCode && (relation ? relation === "callees" : !profile.isReversed);
	showDetails(
		frame.name,
		tree.frame[node] ? frame.kind : view.event.name,
		describeWeight("total", (each) => tree.total(node, each)),
		hasSelf && describeWeight("self", (each) => tree.self(node, each)),
		node > top && (top || relation) && `${percent(tree.total(node, sum), tree.total(top, sum))} of this view`,
	);
}

// The frame that the buttons act on, and whose details show while the pointer is on no other.
const selectedFrame = () => (chart.cursor === null ? view.chosen : frames[view.tree.frame[chart.cursor]]);

function showSelection() {
	if (chart.cursor === null && view.chosen) showFunction(view.chosen);
	else showNode(chart.cursor ?? 0);
	for (const id of ["callers", "callees"]) byId(id).disabled = !selectedFrame()?.isCode;
}

// Actions

const reset = () => go({ zoom: 0, search: "", function: "", show: "" });

function choose(frame, relation) {
	const keepsTree = !relation && !view.relation;
	go({ function: frame?.name, show: frame && relation, zoom: keepsTree && view.top });
}

function select(node) {
	if (node === undefined) return;
	if (node > view.top ? node >= view.tree.end[view.top] : view.tree.end[node] <= view.top) go({ zoom: 0 });
	chart.reveal(node);
	showSelection();
}

// Up goes to the widest box on this one, and left and right stay in the row.
function moveCursor(key) {
	const { tree, top, sum } = view;
	const from = chart.cursor;
	if (from === null) return select(top);
	if (key === "ArrowDown") return select(tree.path(from).at(-2));
	if (key === "ArrowUp" && from < top) return select(tree.path(top)[tree.depth[from] + 1]);
	if (key === "ArrowUp") {
		const children = tree.children(from).filter((node) => tree.total(node, sum));
		return select(children.sort((a, b) => tree.total(b, sum) - tree.total(a, sum))[0]);
	}
	const step = key === "ArrowLeft" ? -1 : 1;
	for (let node = from + step; from > top && node > top && node < tree.end[top]; node += step)
		if (tree.depth[node] === tree.depth[from] && tree.total(node, sum)) return select(node);
}

// Goes through the marked boxes in view, from the widest to the narrowest.
function moveToMatch(step) {
	const { tree, top, sum, marks } = view;
	const nodes = [];
	for (let node = top; node < tree.end[top]; node++) if (marks[tree.frame[node]] && tree.total(node, sum)) nodes.push(node);
	nodes.sort((a, b) => tree.total(b, sum) - tree.total(a, sum));
	const index = nodes.indexOf(chart.cursor);
	select(nodes.at(index < 0 ? Math.min(step, 0) : (index + step) % nodes.length));
}

// A page that came over plain HTTP has no clipboard. There the name is left selected.
async function copyName() {
	getSelection().selectAllChildren(byId("name"));
	await navigator.clipboard?.writeText(byId("name").textContent);
	if (navigator.clipboard) byId("copy").textContent = "Copied";
}

// Returns whether the key has a meaning here.
function takeKey({ key, target, ctrlKey, metaKey, altKey }) {
	const hasModifier = ctrlKey || metaKey || altKey;
	if (hasModifier && (altKey || key !== "f")) return false;
	if (hasModifier || (key === "/" && target !== byId("search"))) {
		byId("search").focus();
		byId("search").select();
	} else if (key === "Escape") {
		reset();
		byId("scroller").focus();
	} else if (target === byId("search")) {
		if (key !== "Enter") return false;
		byId("scroller").focus();
		moveToMatch(1);
	} else if (target === byId("event")) {
		return false;
	} else if (byId("functions").contains(target) && (key === "ArrowUp" || key === "ArrowDown")) {
		target.closest("tr")[key === "ArrowUp" ? "previousSibling" : "nextSibling"]?.querySelector("button").focus();
	} else if (key.startsWith("Arrow") || key === "n" || key === "N") {
		byId("scroller").focus();
		if (key.startsWith("Arrow")) moveCursor(key);
		else moveToMatch(key === "n" ? 1 : -1);
	} else if (key === "Enter" && target.localName !== "button") {
		go({ zoom: chart.cursor });
	} else if (key === "c") {
		copyName();
	} else {
		return false;
	}
	return true;
}

function listen() {
	const { canvas } = chart;
	const nodeAt = (event) => chart.nodeAt(event.offsetX, event.offsetY);
	canvas.onmousemove = (event) => {
		const node = nodeAt(event);
		canvas.style.cursor = node === null ? "" : "pointer";
		if (node === null) showSelection();
		else showNode(node);
		canvas.title = node === null ? "" : `${byId("name").textContent}\n${byId("figures").textContent}`;
	};
	// The second click of a double click would land on whatever the zoom has put there.
	canvas.onclick = (event) => event.detail < 2 && nodeAt(event) !== null && go({ zoom: nodeAt(event) });
	canvas.onmouseleave = byId("functions").onmouseleave = showSelection;

	// Typing is one step for Back, however many letters it has.
	byId("search").oninput = ({ target }) =>
		go({ search: target.value, function: view.relation && view.chosen.name }, address().has("search"));
	for (const id of SWITCHES) byId(id).onchange = ({ target }) => go({ [id]: target.checked });
	byId("event").onchange = ({ target }) => go({ event: profile.events[target.selectedIndex].name, zoom: 0 });
	for (const id of ["callers", "callees"]) byId(id).onclick = () => choose(selectedFrame(), id);
	byId("by-self").onclick = () => go({ sort: "" });
	byId("by-total").onclick = () => go({ sort: "total" });
	byId("actions").addEventListener("focusin", showSelection);
	byId("reset").onclick = reset;
	byId("copy").onclick = copyName;
	addEventListener("keydown", (event) => takeKey(event) && event.preventDefault());
	addEventListener("hashchange", update);
	addEventListener("resize", showFunctions);
}

// The page takes its heading and its legend from the picture that it replaces.
function start() {
	const root = document.documentElement;
	const colours = {};
	document.title = byId("heading").textContent = byId("picture-heading").textContent;
	for (const { textContent: word, firstChild: square } of byId("picture-legend").children) {
		const swatch = create("i");
		swatch.style.background = colours[word] = square.getAttribute("fill");
		byId("legend").append(create("span", swatch, word));
	}
	byId("event").append(...profile.events.map(({ name }) => create("option", name)));
	byId("event").hidden = profile.events.length < 2;
	byId("old-label").hidden = !profile.hasBaseline;

	byId("picture").remove();
	document.querySelector("metadata").remove();
	root.removeAttribute("viewBox");
	for (const size of ["width", "height"]) root.setAttribute(size, "100%");
	byId("page").removeAttribute("display");
	chart = new Chart(byId("scroller"), frames, profile.hasBaseline ? colours : null);
	listen();
	update();
}

if (profile.events.length) start();
