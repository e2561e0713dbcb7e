#include "elsewhere.h"

shapes::Elsewhere::Elsewhere() : number(9) {}
shapes::Elsewhere::~Elsewhere() {}
