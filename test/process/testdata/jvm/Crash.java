/** Recovers from many faults, as any Java program does, and then ends as its first argument says. */
public class Crash {
    static native void store(long address);

    static native void giveUp();

    static int length(String text) {
        try {
            return text.length();
        } catch (NullPointerException e) {
            return 0;
        }
    }

    public static void main(String[] args) throws Exception {
        System.load(args[1]);
        for (int i = 0; i < 100; i++) length(null);
        if (args[0].equals("jni")) store(0);
        if (args[0].equals("abort")) giveUp();
        if (args[0].equals("unsafe")) {
            var field = sun.misc.Unsafe.class.getDeclaredField("theUnsafe");
            field.setAccessible(true);
            ((sun.misc.Unsafe) field.get(null)).putInt(16L, 1);
        }
    }
}
