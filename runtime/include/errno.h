#ifndef __TAKT_ERRNO_H
#define __TAKT_ERRNO_H

extern int errno;
#define errno errno

#define ENOENT 2
#define EINTR 4
#define EIO 5
#define EAGAIN 11
#define ENOMEM 12
#define EBUSY 16
#define EINVAL 22
#define EDOM 33
#define ERANGE 34
#define ENOSYS 38
#define EILSEQ 84
#define ETIMEDOUT 110

#endif
