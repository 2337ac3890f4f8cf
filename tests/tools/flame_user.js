// Uses a flame graph as a person would, and leaves the outcome in an attribute.
const byId = (id) => document.getElementById(id);
const boxOf = (name) =>
	[...byId("frames").children].find((box) => box.firstChild.textContent.startsWith(`${name} (`));
const widthOf = (name) => boxOf(name).querySelector("rect").getBoundingClientRect().width;
const send = (type, target) => target.dispatchEvent(new MouseEvent(type, { bubbles: true }));
const whole = widthOf("all");
const inView = (element) => {
	const { top, bottom } = element.getBoundingClientRect();
	return top >= 0 && bottom <= innerHeight;
};
const results = [`view:${scrollY > 0 && inView(boxOf("all")) && inView(byId("search"))}`];

send("mouseover", boxOf("count_words").querySelector("rect"));
results.push(`hover:${byId("details").textContent.startsWith("count_words (")}`);
send("click", boxOf("count_words").querySelector("rect"));
results.push(`zoom:${widthOf("count_words") === whole && widthOf("make_word") === 0}`);
send("click", byId("reset"));
results.push(`reset:${widthOf("count_words") < whole / 2 && widthOf("make_word") > 0}`);
window.prompt = () => "^make_w";
send("click", byId("search"));
results.push(`search:${byId("matched").textContent.endsWith("35.3%")}`);
document.documentElement.setAttribute("data-result", results.join(" "));
