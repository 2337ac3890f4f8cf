/*
 * Where a function has its arguments, its result and its frame, as fields that tracefs can fetch.
 */
#pragma once

#include "prototype.h"

/* One function, in the kernel or in a program. */
struct callee {
	unsigned machine; /* EM_X86_64, EM_386 or EM_AARCH64 */
	bool is_go;
	struct prototype prototype;
	/*
	 * It is one of those that match a glob. They all keep the usual fields, whatever their
	 * prototypes, so that one filter fits them all.
	 */
	bool is_one_of_many;
};

/* These add the fields of a probe at the function's entry, and of one at its return. */
void abi_add_entry_fields(const struct callee *callee, const struct probe_request *request,
			  probe_fields *fields);
void abi_add_return_fields(const struct callee *callee, const struct probe_request *request,
			   probe_fields *fields);

/* Adds the fields that tell which call it is. The stack must be as it was on entry. */
void abi_add_call_fields(const struct callee *callee, probe_fields *fields);
