// Exceptions pass through parse() and forwards(), and end in catches().
extern "C" {
__attribute__((noipa)) int parse(int n)
{
	if (n == 3)
		throw n;
	return n;
}

__attribute__((noipa)) int forwards(int n)
{
	return parse(n);
}

__attribute__((noipa)) int catches(int n)
{
	try {
		return forwards(n) + 10;
	} catch (int) {
		return -1;
	}
}
}

int main()
{
	int sum = 0;

	for (int i = 0; i < 5; i++)
		sum += catches(i);
	return sum != 46;
}
