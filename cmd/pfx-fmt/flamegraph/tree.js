// The profile: its frames, and a call tree for each event. tree.h describes what is read here.
"use strict";

// Indexes of a tree's sums.
const WEIGHT = 0;
const BASELINE = 1;

// Nodes are numbered in preorder from the root, 0, so that a subtree is a range of numbers.
class Tree {
	constructor(size, sumCount) {
		this.size = size;
		this.frame = new Uint32Array(size);
		this.depth = new Uint32Array(size);
		this.end = new Uint32Array(size); // the first node after the subtree
		// For each sum, the self weight of all the nodes before this one.
		this.before = Array.from({ length: sumCount }, () => new Float64Array(size + 1));
		this.open = []; // while nodes are added: the path to the last one
		this.added = 0;
	}

	// Adds the next node, which has no self weight so far.
	add(frame, depth) {
		const node = this.added++;
		while (this.open.length > depth) this.end[this.open.pop()] = node;
		this.open.push(node);
		this.frame[node] = frame;
		this.depth[node] = depth;
		this.end[node] = this.size;
		for (let sum = 0; sum < this.before.length; sum++) this.before[sum][node + 1] = this.before[sum][node];
	}

	weighLast(sum, weight) {
		this.before[sum][this.added] += weight;
	}

	total(node, sum) {
		return this.before[sum][this.end[node]] - this.before[sum][node];
	}

	self(node, sum) {
		return this.before[sum][node + 1] - this.before[sum][node];
	}

	children(node) {
		const children = [];
		for (let child = node + 1; child < this.end[node]; child = this.end[child]) children.push(child);
		return children;
	}

	// The nodes from the root to this one.
	path(node) {
		const path = [0];
		for (let at = 1; at <= node; ) {
			if (this.end[at] > node) path.push(at++);
			else at = this.end[at];
		}
		return path;
	}

	// The weight of the stacks through `top` that have a marked frame. Each counts once.
	markedWeight(marks, top, sum) {
		if (this.path(top).some((node) => marks[this.frame[node]])) return this.total(top, sum);
		let weight = 0;
		for (let node = top; node < this.end[top]; ) {
			const isMarked = marks[this.frame[node]];
			if (isMarked) weight += this.total(node, sum);
			node = isMarked ? this.end[node] : node + 1;
		}
		return weight;
	}

	// The self and total weight of each function, by its id, in the stacks through `top`.
	functionWeights({ frames, isReversed }, top, sum) {
		const self = new Float64Array(frames.length);
		const total = new Float64Array(frames.length);
		const countedUntil = new Uint32Array(frames.length); // a recursive call counts once
		const functionIds = Uint32Array.from(frames, (frame) => frame.functionId);
		const count = (node, weight, ownWeight) => {
			const id = functionIds[this.frame[node]];
			if (!isReversed) self[id] += ownWeight;
			else if (this.depth[node] === 1) self[id] += weight;
			if (node < countedUntil[id]) return;
			total[id] += weight;
			countedUntil[id] = this.end[node];
		};
		for (const node of this.path(top).slice(0, -1)) count(node, this.total(top, sum), 0);
		for (let node = top; node < this.end[top]; node++) count(node, this.total(node, sum), this.self(node, sum));
		return { self, total };
	}

	// A tree whose root is the marked nodes. On it are the frames above a stack's lowest mark or, if
	// `isDownward`, those below its highest, nearest first. So no call of a recursion is left out.
	merged(frames, marks, isDownward) {
		let size = 0;
		const create = (frame) => (size++, { frame, sums: [0, 0], children: new Map() });
		const childOf = ({ children }, frame) => children.get(frame) ?? children.set(frame, create(frame)).get(frame);
		const root = create(0);
		// These are by depth, along the path to a node.
		const path = []; // of frames
		const highestMark = []; // the depth of the last marked node so far, or 0
		const copies = [];
		for (let node = 1; node < this.size; node++) {
			const depth = this.depth[node];
			const frame = (path[depth] = this.frame[node]);
			const mark = (highestMark[depth] = marks[frame] ? depth : highestMark[depth - 1] ?? 0);
			if (!mark) continue;
			root.frame ||= frame;
			if (isDownward) copies[depth] = null;
			else copies[depth] = highestMark[depth - 1] ? childOf(copies[depth - 1], frame) : root;
			if (!this.before.some((_, sum) => this.self(node, sum))) continue;
			const copy = isDownward ? (copies[mark] ??= path.slice(1, mark).reduceRight(childOf, root)) : copies[depth];
			this.before.forEach((_, sum) => (copy.sums[sum] += this.self(node, sum)));
		}

		const tree = new Tree(size, this.before.length);
		const lastFirst = (a, b) => (frames[a.frame].name < frames[b.frame].name ? 1 : -1);
		for (const pending = [[root, 0]]; pending.length; ) {
			const [{ frame, sums, children }, depth] = pending.pop();
			tree.add(frame, depth);
			this.before.forEach((_, sum) => tree.weighLast(sum, sums[sum]));
			for (const child of [...children.values()].sort(lastFirst)) pending.push([child, depth + 1]);
		}
		return tree;
	}
}

function readTree(element, sumCount) {
	const text = element.textContent;
	let at = 0;
	function number() {
		for (let value = 0, scale = 1; ; scale *= 32) {
			const digit = text.charCodeAt(at++) - 63;
			value += (digit & 31) * scale;
			if (!(digit & 32)) return value;
		}
	}

	const tree = new Tree(Number(element.lastElementChild.getAttribute("count")), sumCount);
	const weights = [0, 0];
	tree.add(0, 0);
	while (at < text.length) {
		let depth = number();
		for (let left = number(); left; left--) tree.add(number(), ++depth);
		for (let sum = 0; sum < sumCount; sum++) {
			const code = number();
			if (code) weights[sum] = code - 1;
			tree.weighLast(sum, weights[sum]);
		}
	}
	return tree;
}

function readFrames(element) {
	// A function is the code of one name, inlined or not. Its id is that of its first frame.
	const functionIds = new Map();
	return element.textContent.split("\n").slice(0, -1).map((line, id) => {
		const [code, kind, colour, name, qualified, bare] = line.split("\t");
		const isCode = code === "1";
		if (isCode && !functionIds.has(name)) functionIds.set(name, id);
		return {
			isCode,
			kind,
			colour,
			name,
			qualifiedName: qualified || name,
			functionName: bare || qualified || name,
			functionId: isCode ? functionIds.get(name) : id,
		};
	});
}

function readProfile(element) {
	const hasBaseline = element.getAttribute("has-baseline") === "1";
	const events = [...element.querySelectorAll("event")].filter((event) => event.firstChild instanceof Text);
	return {
		hasBaseline,
		isReversed: element.getAttribute("is-reversed") === "1",
		frames: readFrames(element.querySelector("frames")),
		events: events.map((event) => ({
			name: event.getAttribute("name"),
			unit: event.getAttribute("unit"),
			isTime: event.getAttribute("is-time") === "1",
			tree: readTree(event, hasBaseline ? 2 : 1),
		})),
	};
}
