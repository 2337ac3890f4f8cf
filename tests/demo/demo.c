/* Something to profile: it counts the words of a made-up text, and sorts them. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define STEP __attribute__((noinline)) static

enum { WORDS = 20000, SLOTS = 4096 };

static struct word {
	char text[8];
	int count;
} words[WORDS], table[SLOTS];

STEP void make_word(char *text)
{
	memset(text, 0, sizeof(words->text));
	for (long i = 0, length = 1 + random() % 5; i < length; i++)
		text[i] = "acgt"[random() % 4];
}

STEP unsigned hash(const char *text)
{
	unsigned sum = 0;

	while (*text)
		sum = sum * 3 + *text++; /* a poor one, for the profile to show */
	return sum % SLOTS;
}

STEP struct word *find_slot(const char *text)
{
	unsigned slot = hash(text);

	while (table[slot].count && strcmp(table[slot].text, text) != 0)
		slot = (slot + 1) % SLOTS;
	return &table[slot];
}

STEP void count_words(void)
{
	for (int i = 0; i < WORDS; i++) {
		struct word *entry = find_slot(words[i].text);

		memcpy(entry->text, words[i].text, sizeof(entry->text));
		words[i].count = ++entry->count;
	}
}

static int by_count(const void *a, const void *b)
{
	return ((const struct word *)b)->count - ((const struct word *)a)->count;
}

int main(void)
{
	while (clock() < CLOCKS_PER_SEC) {
		for (int i = 0; i < WORDS; i++)
			make_word(words[i].text);
		count_words();
		qsort(words, WORDS, sizeof(*words), by_count);
	}
	return !words[0].count;
}
