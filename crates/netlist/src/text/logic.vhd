-- What the entities below need to treat a bit as a word of one.
package PACKAGE is
    type words is array (natural range <>) of unsigned;
    function level(value : unsigned) return std_logic;
    function holds(value : unsigned) return boolean;
    function bit_of(value : std_logic) return unsigned;
    function bit_of(value : boolean) return unsigned;
    function copies(value : unsigned; width : positive) return unsigned;
    function choose(condition, if_set, if_clear : unsigned) return unsigned;
end package;

package body PACKAGE is
    function level(value : unsigned) return std_logic is
    begin
        return value(value'left);
    end function;

    function holds(value : unsigned) return boolean is
    begin
        return level(value) = '1';
    end function;

    function bit_of(value : std_logic) return unsigned is
        constant result : unsigned(0 downto 0) := (0 => value);
    begin
        return result;
    end function;

    function bit_of(value : boolean) return unsigned is
    begin
        if value then return bit_of('1'); else return bit_of('0'); end if;
    end function;

    function copies(value : unsigned; width : positive) return unsigned is
        constant result : unsigned(width - 1 downto 0) := (others => level(value));
    begin
        return result;
    end function;

    function choose(condition, if_set, if_clear : unsigned) return unsigned is
    begin
        if holds(condition) then return if_set; else return if_clear; end if;
    end function;
end package body;
