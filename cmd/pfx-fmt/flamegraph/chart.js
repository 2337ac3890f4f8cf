// Draws a tree on a canvas that is only as large as the window, with the root at the bottom.
"use strict";

const ROW_HEIGHT = 18;
const PADDING = 3;

// As much of a frame's name as fits, by the rule of add_label() in labels.c.
function fitLabel({ name, qualifiedName, functionName }, columns) {
	const SCOPE_COLUMNS_MIN = 4;
	const TWO_ENDS_COLUMNS_MIN = 14;
	const scope = qualifiedName.slice(0, qualifiedName.lastIndexOf(functionName));
	const joined = (head, tail) => `${head.slice(0, columns - 1 - tail.length)}…${tail}`;

	const fitting = [name, qualifiedName, scope + functionName].find((label) => label.length <= columns);
	if (fitting) return fitting;
	if (functionName.length + SCOPE_COLUMNS_MIN <= columns) return joined(scope, functionName);
	if (functionName.length <= columns) return functionName;
	return joined(functionName, columns < TWO_ENDS_COLUMNS_MIN ? "" : functionName.slice(-Math.floor(columns / 2)));
}

class Chart {
	// `changeColours` is null, or has the colours of the legend's "grew", "unchanged" and "shrank".
	constructor(scroller, frames, changeColours) {
		Object.assign(this, { scroller, frames, changeColours });
		this.canvas = scroller.querySelector("canvas");
		this.boxes = []; // those that were last drawn
		this.cursor = null; // the node that has an outline
		this.lift = 0; // how far the view is scrolled up from the root
		scroller.addEventListener("scroll", () => {
			if (scroller.clientHeight === this.height) this.lift = this.liftMax - scroller.scrollTop;
			this.draw();
		});
		new ResizeObserver(() => this.layOut()).observe(scroller);
	}

	// Gives the node `top` the whole width. `sum` sets the widths, and `marks` has a flag for each frame.
	show(tree, top, sum, marks) {
		const isElsewhere = tree !== this.tree || top !== this.top;
		Object.assign(this, { tree, top, sum, marks });

		// How many of the subtree's nodes before each one are marked.
		this.markedBefore = new Uint32Array(tree.end[top] - top + 1);
		this.rows = 1;
		for (let node = top; node < tree.end[top]; node++) {
			this.markedBefore[node - top + 1] = this.markedBefore[node - top] + marks[tree.frame[node]];
			this.rows = Math.max(this.rows, tree.depth[node] + 1);
		}
		const CALLERS_IN_VIEW = 3;
		if (isElsewhere) this.lift = (tree.depth[top] - CALLERS_IN_VIEW) * ROW_HEIGHT;
		this.layOut();
	}

	layOut() {
		this.height = this.scroller.clientHeight;
		this.liftMax = Math.max(0, this.rows * ROW_HEIGHT - this.height);
		this.lift = Math.max(0, Math.min(this.lift, this.liftMax));
		this.canvas.style.height = `${this.height}px`;
		this.canvas.parentNode.style.height = `${this.height + this.liftMax}px`;
		this.scroller.scrollTop = this.liftMax - this.lift;
		this.draw();
	}

	// Moves the cursor, and scrolls as little as it takes to show it.
	reveal(node) {
		const bottom = this.tree.depth[node] * ROW_HEIGHT;
		this.cursor = node;
		this.lift = Math.max(Math.min(this.lift, bottom - ROW_HEIGHT), bottom + 2 * ROW_HEIGHT - this.height);
		this.layOut();
	}

	// The node at a point of the canvas, or null.
	nodeAt(x, y) {
		const isHit = (box) => y >= box.y && y < box.y + ROW_HEIGHT && x >= box.x && x < box.x + Math.max(box.width, 1);
		return this.boxes.findLast(isHit)?.node ?? null;
	}

	boxOf(node, width) {
		const { tree, top, sum } = this;
		const y = this.height + this.lift - (tree.depth[node] + 1) * ROW_HEIGHT;
		if (node <= top) return { node, x: 0, y, width };
		const scale = width / tree.total(top, sum);
		const x = (tree.before[sum][node] - tree.before[sum][top]) * scale;
		return { node, x, y, width: tree.total(node, sum) * scale };
	}

	// Of the boxes that share a pixel, one stands for all, and a marked one goes before the others.
	// So nothing looks like a leaf that is none, and the work is bounded by the window's size.
	listBoxes(width) {
		const { tree, top, markedBefore } = this;
		const boxes = tree.path(top).map((node) => this.boxOf(node, width));
		const drawnUntil = []; // by depth
		const markedUntil = [];
		for (let node = top + 1; node < tree.end[top]; ) {
			const box = this.boxOf(node, width);
			const depth = tree.depth[node];
			const leadsToMark = markedBefore[tree.end[node] - top] > markedBefore[node - top];
			const isCovered = box.width < 1 && box.x < (leadsToMark ? markedUntil : drawnUntil)[depth];
			if (!box.width || isCovered || box.y <= -ROW_HEIGHT) {
				node = tree.end[node];
				continue;
			}
			drawnUntil[depth] = box.x + Math.max(box.width, 1);
			if (leadsToMark) markedUntil[depth] = drawnUntil[depth];
			boxes.push(box);
			node++;
		}
		return boxes.filter((box) => box.y < this.height);
	}

	draw() {
		const { canvas, tree } = this;
		const width = canvas.clientWidth;
		const style = getComputedStyle(canvas);
		const context = canvas.getContext("2d");
		canvas.width = Math.round(width * devicePixelRatio);
		canvas.height = Math.round(this.height * devicePixelRatio);
		context.scale(devicePixelRatio, devicePixelRatio);
		context.font = `${style.fontSize} ${style.fontFamily}`;
		const columnWidth = context.measureText("m").width;
		const matchColour = style.getPropertyValue("--match");

		this.boxes = this.listBoxes(width);
		for (const box of this.boxes) {
			const frame = this.frames[tree.frame[box.node]];
			const isMarked = this.marks[tree.frame[box.node]];
			const isFaint = box.node < this.top || (box.width < 0.5 && !isMarked); // it is not to scale
			const filledWidth = box.width >= 4 ? box.width - 1 : 0.75 * Math.max(box.width, 1);
			const fill = (colour, opacity) => {
				context.globalAlpha = isFaint ? opacity * 0.65 : opacity;
				context.fillStyle = colour;
				context.fillRect(box.x, box.y, filledWidth, ROW_HEIGHT - 1);
			};
			if (isMarked) {
				fill(matchColour, 1);
			} else if (this.changeColours) {
				// This gives what change_colour() in colours.c does.
				const [now, then] = [WEIGHT, BASELINE].map((sum) => tree.total(box.node, sum));
				fill(this.changeColours.unchanged, 1);
				fill(this.changeColours[now > then ? "grew" : "shrank"], Math.abs(now - then) / Math.max(now, then, 1));
			} else {
				fill(frame.colour, 1);
			}

			const columns = Math.floor((box.width - 2 * PADDING) / columnWidth);
			if (columns < 4) continue;
			box.label = fitLabel(frame, columns);
			context.globalAlpha = 1;
			context.fillStyle = "#2b2622";
			context.fillText(box.label, box.x + PADDING, box.y + 12, box.width - 2 * PADDING);
		}
		if (this.cursor === null) return;
		const box = this.boxOf(this.cursor, width);
		context.globalAlpha = 1;
		context.strokeStyle = style.color;
		context.strokeRect(box.x + 0.5, box.y - 0.5, Math.max(box.width - 1, 1), ROW_HEIGHT);
	}
}
