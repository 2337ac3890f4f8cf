// Hover, zoom and search. Names from the recording are only ever read and set as text.
"use strict";
(() => {
	const root = document.documentElement;
	const byId = (id) => document.getElementById(id);
	const NARROWEST_LABELLED = 1.5; // percent of the width
	const SLACK = 0.0002; // positions are rounded to four decimals

	const boxes = new Map();
	for (const element of byId("frames").children) {
		const title = element.firstChild.textContent;
		const number = (name) => parseFloat(element.getAttribute(name));
		boxes.set(element, {
			element,
			title,
			name: title.slice(0, title.lastIndexOf(" (")),
			x: number("x"),
			y: number("y"),
			width: number("width"),
		});
	}
	const boxAt = (event) => boxes.get(event.target.closest("svg"));
	const holds = (outer, inner) =>
		inner.x >= outer.x - SLACK && inner.x + inner.width <= outer.x + outer.width + SLACK;

	function place(box, x, width) {
		box.element.setAttribute("x", `${x}%`);
		box.element.setAttribute("width", `${width}%`);
		if (width < NARROWEST_LABELLED || box.element.lastChild.localName === "text") return;
		const label = document.createElementNS(root.namespaceURI, "text");
		label.setAttribute("x", 4);
		label.setAttribute("y", 13);
		label.textContent = box.name;
		box.element.append(label);
	}

	const whole = { x: 0, y: Infinity, width: 100 };
	function zoom(target) {
		const scale = 100 / target.width;
		for (const box of boxes.values()) {
			const isOuter = box.y > target.y && holds(box, target);
			const isInner = box.y <= target.y && holds(target, box);
			box.element.classList.toggle("outer", isOuter);
			box.element.classList.toggle("hidden", !isOuter && !isInner);
			if (isOuter) place(box, 0, 100);
			if (isInner) place(box, (box.x - target.x) * scale, box.width * scale);
		}
		byId("reset").classList.toggle("hidden", target === whole);
	}

	function matcher(pattern) {
		try {
			const expression = new RegExp(pattern);
			return (name) => name.includes(pattern) || expression.test(name);
		} catch {
			return (name) => name.includes(pattern); // such as "operator("
		}
	}

	// Where boxes were too narrow to draw, each line here has a name's whole share.
	const shares = [...(byId("shares")?.textContent ?? "").matchAll(/^(\S+) (.*)$/gm)].map(
		([, share, name]) => [name, parseFloat(share)],
	);

	let searched = "";
	function search(pattern) {
		const matches = pattern ? matcher(pattern) : () => false;
		const found = [...boxes.values()].filter((box) =>
			box.element.classList.toggle("match", matches(box.name)),
		);
		// A function that calls itself counts once.
		let share = 0;
		let end = 0;
		for (const box of found.sort((a, b) => a.x - b.x)) {
			share += Math.max(0, box.x + box.width - Math.max(box.x, end));
			end = Math.max(end, box.x + box.width);
		}
		const names = shares.filter(([name]) => matches(name));
		share = names.reduce((most, [, own]) => Math.max(most, own), share);
		const result = `${names.length > 1 ? "at least " : ""}${share.toFixed(1)}%`;
		searched = pattern;
		byId("matched").textContent = pattern ? `${pattern} matches ${result}` : "";
	}
	const ask = () => search(prompt("Search for a name or a regular expression", searched) ?? searched);

	byId("frames").addEventListener("click", (event) => boxAt(event) && zoom(boxAt(event)));
	root.addEventListener("mouseover", (event) => {
		byId("details").textContent = boxAt(event)?.title ?? "";
	});
	byId("reset").addEventListener("click", () => zoom(whole));
	byId("search").addEventListener("click", ask);
	window.addEventListener("keydown", (event) => {
		if (event.key === "/" || (event.key === "f" && (event.ctrlKey || event.metaKey))) {
			event.preventDefault();
			ask();
		} else if (event.key === "Escape") {
			zoom(whole);
			search("");
		}
	});

	// A tall graph opens at its root, and the controls stay in view.
	const height = root.height.baseVal.value;
	function pinControls() {
		byId("top").setAttribute("transform", `translate(0 ${scrollY})`);
		byId("bottom").setAttribute("transform", `translate(0 ${Math.min(0, scrollY + innerHeight - height)})`);
	}
	root.append(byId("top"), byId("bottom"));
	for (const type of ["scroll", "resize"]) window.addEventListener(type, pinControls);
	scrollTo(0, height);
	pinControls();

	root.setAttribute("width", "100%"); // as an image, it keeps a fixed width
	search(new URLSearchParams(location.search).get("s") ?? "");
})();
