#ifndef __TAKT_STDNORETURN_H
#define __TAKT_STDNORETURN_H

#define noreturn _Noreturn

#endif
