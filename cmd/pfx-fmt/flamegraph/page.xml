<foreignObject id="page" width="100%" height="100%" display="none">
<main xmlns="http://www.w3.org/1999/xhtml">
<header>
	<h1 id="heading"></h1>
	<select id="event" aria-label="Event"></select>
	<span id="legend"></span>
	<span id="finder">
		<input id="search" type="search" placeholder="Search (/)" aria-label="Search" spellcheck="false" autocomplete="off"/>
		<label><input id="regex" type="checkbox"/>regex</label>
		<label><input id="anycase" type="checkbox"/>any case</label>
	</span>
</header>
<nav>
	<button id="reset">Reset</button>
	<label id="old-label"><input id="old" type="checkbox"/>widths of the baseline</label>
	<span id="scope"></span>
	<output id="matched"></output>
</nav>
<div id="scroller" tabindex="0" role="application" aria-label="Flame graph" aria-describedby="keys">
	<div id="rows"><canvas id="chart"></canvas></div>
</div>
<aside>
	<table>
		<thead><tr>
			<th><button id="by-self">Self</button></th>
			<th><button id="by-total">Total</button></th>
			<th id="functions-heading"></th>
		</tr></thead>
		<tbody id="functions"></tbody>
	</table>
</aside>
<footer>
	<div id="details" aria-live="polite">
		<div id="name"></div>
		<div id="figures"></div>
	</div>
	<span id="actions">
		<button id="callers">Callers</button>
		<button id="callees">Callees</button>
		<button id="copy">Copy name</button>
	</span>
	<div id="keys">Click or Enter zooms · arrows move · / searches · n and N go to matches · c copies · Esc resets</div>
</footer>
</main>
</foreignObject>
