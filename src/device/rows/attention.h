#ifdef DGL_ROW
#else
#endif
