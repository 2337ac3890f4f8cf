#include "jvm.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

#include "os/file.h"
#include "os/procfs.h"

enum { PATIENCE_SECONDS = 5, RETRY_MICROSECONDS = 2000 };

/* One attempt to reach a JVM. */
struct attempt {
	struct jvm *jvm;
	int process;  /* its directory in /proc, which never comes to mean another process */
	int tmp;      /* its /tmp */
	long own_pid; /* in its own namespace */
	uid_t user;
	gid_t group;
	bool catches_quit;
	char *trigger; /* the name of the file that was made in its /tmp, or NULL */
};

static void attempt_release(struct attempt *attempt)
{
	if (attempt->trigger)
		unlinkat(attempt->tmp, attempt->trigger, 0);
	free(attempt->trigger);
	close_descriptor(&attempt->tmp);
	close_descriptor(&attempt->process);
}

bool jvm_has_ended(const struct jvm *jvm)
{
	AUTO_FREE char *root = procfs_path_in_root(jvm->pid, "/");

	return access(root, F_OK) && (errno == ENOENT || errno == ESRCH);
}

static struct error *attempt_init(struct attempt *attempt, struct jvm *jvm)
{
	AUTO_FREE char *path = xasprintf("/proc/%d", jvm->pid);
	struct stat owner;

	*attempt = (struct attempt){ .jvm = jvm, .tmp = -1 };
	attempt->process = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (attempt->process < 0 || fstat(attempt->process, &owner))
		return error_errno("cannot open %s", path);
	/* A symbolic link would lead out of a container. */
	attempt->tmp =
		openat(attempt->process, "root/tmp", O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	if (attempt->tmp < 0)
		return error_errno("cannot open %s/root/tmp", path);
	AUTO_FREE char *status = file_read_text("%s/status", path);
	const char *caught = status ? strstr(status, "\nSigCgt:") : NULL;

	if (!caught)
		return error_new("cannot read %s/status", path);
	attempt->catches_quit = strtoull(strchr(caught, ':') + 1, NULL, 16) >> (SIGQUIT - 1) & 1;
	attempt->own_pid = procfs_status_number(status, "NSpid", jvm->pid);
	attempt->user = procfs_status_number(status, "Uid", owner.st_uid);
	attempt->group = procfs_status_number(status, "Gid", owner.st_gid);
	return NULL;
}

static bool file_mentions(pid_t pid, const char *name, const char *text)
{
	AUTO_FREE char *path = xasprintf("/proc/%d/%s", pid, name);
	AUTO(buffer_release) struct buffer contents = {};

	return file_read(path, &contents) && contents.size &&
	       memmem(contents.data, contents.size, text, strlen(text));
}

static bool has_option(pid_t pid, const char *option)
{
	return file_mentions(pid, "cmdline", option) || file_mentions(pid, "environ", option);
}

static bool has_file_of_options(pid_t pid)
{
	return has_option(pid, "-XX:Flags=") || has_option(pid, "-XX:VMOptionsFile=") ||
	       file_mentions(pid, "cmdline", "@") ||
	       (has_option(pid, "JDK_JAVA_OPTIONS=") && has_option(pid, "@"));
}

/* Opens the file in which a JVM publishes its counters. Returns -1 if it has none. */
static int open_counters(pid_t pid)
{
	AUTO_FREE char *maps = file_read_text("/proc/%d/maps", pid);
	struct procfs_mapping mapping;

	for (char *rest = maps; rest && procfs_next_mapping(&rest, &mapping);) {
		if (!strstr(mapping.path, "/hsperfdata_"))
			continue;
		AUTO_FREE char *path = procfs_path_in_root(pid, mapping.path);

		return file_open_regular(path);
	}
	return -1;
}

/* The first digit of this counter is 1 if the JVM takes requests, and 0 if not. NUL if unknown. */
static char attach_capability(pid_t pid)
{
	static const char name[] = "sun.rt.jvmCapabilities";
	AUTO_CLOSE int fd = open_counters(pid);
	char counters[64 * KIB];
	ssize_t size = fd < 0 ? 0 : read(fd, counters, sizeof(counters));
	const char *found = memmem(counters, MAX(size, 0), name, sizeof(name));

	return found && found + sizeof(name) < counters + size ? found[sizeof(name)] : '\0';
}

static bool refuses_requests(pid_t pid)
{
	char capability = attach_capability(pid);

	return capability ? capability != '1' : has_option(pid, "-XX:+DisableAttachMechanism");
}

/* The id of the thread with this name, of which the kernel keeps 15 bytes, or 0. */
static pid_t find_thread(pid_t pid, const char *name)
{
	AUTO_VEC u32_vec tids = {};

	procfs_add_threads(pid, &tids);
	vec_each(tid, &tids) {
		AUTO_FREE char *found = file_read_text("/proc/%d/task/%u/comm", pid, *tid);

		if (found && !strncmp(found, name, 15))
			return (pid_t)*tid;
	}
	return 0;
}

/*
 * A program that embeds a JVM may have its own use for the signal, so the launcher's library must
 * be there. The first of the threads handles the signal, and the second starts late in HotSpot.
 */
static bool handles_quit(const struct attempt *attempt)
{
	pid_t pid = attempt->jvm->pid;

	return attempt->catches_quit && file_mentions(pid, "maps", "/libjli.so") &&
	       find_thread(pid, "Signal Dispatcher") && find_thread(pid, "Service Thread");
}

static struct error *start_listener(struct attempt *attempt)
{
	pid_t pid = attempt->jvm->pid;

	if (attempt->jvm->was_signalled)
		return error_new("it does not listen for requests");
	if (!handles_quit(attempt))
		return error_new("it is not known to handle SIGQUIT, so none was sent");
	/* A JVM that takes no requests would print all its threads instead. */
	if (!attach_capability(pid) && has_file_of_options(pid))
		return error_new(
			"a file of options may forbid requests, so no SIGQUIT was sent: start it with " JVM_LISTENS_AT_START);
	AUTO_FREE char *name = xasprintf(".attach_pid%ld", attempt->own_pid);
	AUTO_CLOSE int trigger =
		openat(attempt->tmp, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	if (trigger >= 0)
		attempt->trigger = TAKE(name);
	if (trigger < 0 ? errno != EEXIST : fchown(trigger, attempt->user, -1))
		return error_errno("cannot make a file in its /tmp");
	attempt->jvm->was_signalled = true;
	if (syscall(SYS_pidfd_send_signal, attempt->process, SIGQUIT, NULL, 0) &&
	    (errno != ENOSYS || kill(pid, SIGQUIT)))
		return error_errno("cannot signal it");
	return NULL;
}

/*
 * A JVM answers only its own user, and root is a stranger in a user namespace. Unlike the C
 * library's functions, the system calls change the ids of this thread alone.
 */
static bool connect_as_owner(const struct attempt *attempt, int fd,
			     const struct sockaddr_un *address)
{
	gid_t group = getegid();
	bool changes_user = !geteuid() && attempt->user;

	if (changes_user) {
		syscall(SYS_setresgid, -1, attempt->group, -1);
		syscall(SYS_setresuid, -1, attempt->user, -1);
	}
	bool is_connected = !connect(fd, (const struct sockaddr *)address, sizeof(*address));

	if (changes_user) {
		syscall(SYS_setresuid, -1, 0, -1);
		syscall(SYS_setresgid, -1, group, -1);
	}
	return is_connected;
}

/* Returns -1 unless the JVM itself is at the other end. */
static int connect_to_listener(const struct attempt *attempt)
{
	const struct timeval patience = { .tv_sec = PATIENCE_SECONDS };
	AUTO_FREE char *name = xasprintf(".java_pid%ld", attempt->own_pid);
	AUTO_CLOSE int file = openat(attempt->tmp, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	struct stat status;
	struct ucred peer;

	if (file < 0 || fstat(file, &status) || !S_ISSOCK(status.st_mode) ||
	    status.st_uid != attempt->user)
		return -1;
	AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

	snprintf(address.sun_path, sizeof(address.sun_path), "/proc/thread-self/fd/%d", file);
	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience)) ||
	    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience)) ||
	    !connect_as_owner(attempt, fd, &address) ||
	    getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof(peer) }) ||
	    peer.pid != attempt->jvm->pid)
		return -1;
	return take_descriptor(&fd);
}

static struct error *open_connection(struct attempt *attempt, int *fd)
{
	const uint64_t deadline = monotonic_now() + PATIENCE_SECONDS * NS_PER_SECOND;
	const struct jvm *jvm = attempt->jvm;

	*fd = connect_to_listener(attempt);
	if (*fd >= 0)
		return NULL;
	if (refuses_requests(jvm->pid))
		return error_new("it was started with -XX:+DisableAttachMechanism");
	/* One that listens by itself is just starting, or is ending. */
	if (!has_option(jvm->pid, JVM_LISTENS_AT_START) ||
	    has_option(jvm->pid, "-XX:-StartAttachListener"))
		TRY(start_listener(attempt));
	while (*fd < 0 && monotonic_now() < deadline && !jvm_has_ended(jvm)) {
		usleep(RETRY_MICROSECONDS);
		*fd = connect_to_listener(attempt);
	}
	if (*fd >= 0)
		return NULL;
	/*
	 * A JVM that is paused takes the signal later, and prints its threads if the file is gone.
	 */
	if (!jvm_has_ended(jvm))
		free(TAKE(attempt->trigger));
	return error_new("it does not listen for requests");
}

struct error *jvm_write_perf_map(struct jvm *jvm)
{
	/* The protocol's version, a command and its three arguments, each with a NUL. */
	static const char request[] = "1\0jcmd\0Compiler.perfmap\0\0";
	AUTO(attempt_release) struct attempt attempt;
	AUTO_CLOSE int fd = -1;
	char reply[256] = {};

	TRY(attempt_init(&attempt, jvm));
	TRY(open_connection(&attempt, &fd));
	if (send(fd, request, sizeof(request), MSG_NOSIGNAL) != sizeof(request) ||
	    recv(fd, reply, sizeof(reply) - 1, MSG_WAITALL) <= 0)
		return error_new("it does not answer");
	jvm->listener = jvm->listener ?: find_thread(jvm->pid, "Attach Listener");
	return starts_with(reply, "0\n") && !strstr(reply, "Exception")
		       ? NULL
		       : error_new("it cannot write a perf map, which takes Java 17 or later");
}
