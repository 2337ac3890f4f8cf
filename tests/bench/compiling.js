// Never stops compiling: each function is new, runs until it is hot, and is then thrown away.
let made = 0;
setInterval(() => {
    const sum = new Function(`return function sum${made}(n) {
        let total = ${made++};
        for (let i = 0; i < n; i++) total += i ^ total;
        return total;
    }`)();
    for (let call = 0; call < 100; call++) sum(1000);
}, 2);
